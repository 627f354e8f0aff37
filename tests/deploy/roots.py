"""Minimal Debian roots, and commands inside them."""

import os
import shutil
import signal
from contextlib import contextmanager

from tools import cached, need, run

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
ENTER = 'mount -t proc proc "$0/proc"; mount -t sysfs -o ro sysfs "$0/sys"; exec chroot "$0" "$@"'


def bootstrap(target, *packages, suite="bookworm"):
    """Makes a folder or a .tar that holds apt, `packages` and no more."""
    need("mmdebstrap", root=True)
    # Without --skip it would mount parts of this machine in a folder that it later deletes.
    run("mmdebstrap", "--mode=root", "--variant=apt", "--skip=chroot/mount", "--quiet",
        *(f"--include={name}" for name in packages), suite, target)


def base_tar(suite="bookworm"):
    folder = cached(suite, suite, lambda empty: bootstrap(empty / "root.tar", suite=suite))
    return folder / "root.tar"


@contextmanager
def serving(programs, command, **options):
    """Runs a service under a wrapper that passes no signal on. It must then stop cleanly."""
    process = programs.start(*command, **options)
    try:
        yield process
    finally:
        if process.returncode is None:
            os.killpg(process.pid, signal.SIGTERM)
        status = process.wait()
    assert status == 0


class Root:
    """Its commands share this machine's network, and neither its mounts nor its processes."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        run("tar", "-xf", base_tar(), "-C", folder)
        for name in "hosts", "resolv.conf":
            shutil.copy(f"/etc/{name}", folder / "etc")

    def __truediv__(self, path):
        return self.folder / path

    def command(self, *words, user="root", **env):
        return [shutil.which("unshare"), "--mount", "--pid", "--kill-child", "sh", "-ec", ENTER,
                self.folder, "env", "-i", f"PATH={PATH}", "DEBIAN_FRONTEND=noninteractive",
                *(f"{name}={value}" for name, value in env.items()),
                "setpriv", f"--reuid={user}", f"--regid={user}", "--init-groups", *words]

    def run(self, *words, status=0, **options):
        __tracebackhide__ = True
        return run(*self.command(*words, **options), status=status).stdout

    def install(self, *packages):
        if not any(self.folder.glob("var/lib/apt/lists/*Release")):
            self.run("apt-get", "update")
        self.run("apt-get", "install", "--yes", "--no-install-recommends", "-o",
                 "Dpkg::Options::=--force-unsafe-io", "-o", "Dpkg::Use-Pty=0", *packages)
