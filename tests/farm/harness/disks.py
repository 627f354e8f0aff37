"""Disks for a controller's state: one that is small, and one that is slow."""

import os
import subprocess
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from harness import BIN


class SmallDisk:
    """A tmpfs in a mount namespace of its own. It runs programs there, as Programs does here."""

    def __init__(self, programs, folder, size):
        folder.mkdir()
        self.folder, self.size, self._programs = folder, size, programs
        self._holder = subprocess.Popen(
            ["unshare", "--map-root-user", "--mount", "sh", "-c",
             f'mount -t tmpfs -o size={size} disk "$0" && echo mounted && exec cat', folder],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        if not self._holder.stdout.readline():
            pytest.skip(f"cannot mount a file system: {self._holder.communicate()[1]}")
        self._filler = self.seen_from_here(folder / "filler")

    def __getattr__(self, name):
        return getattr(self._programs, name)

    def seen_from_here(self, path):
        return Path(f"/proc/{self._holder.pid}/root{path}")

    def _inside(self, program):
        return ["/usr/bin/nsenter", "--target", self._holder.pid, "--user", "--mount",
                "--preserve-credentials", BIN / program]

    def start(self, program, *arguments, **options):
        return self._programs.start(*self._inside(program), *arguments, **options)

    def run(self, program, *arguments, **options):
        __tracebackhide__ = True
        return self._programs.run(*self._inside(program), *arguments, **options)

    def free(self):
        space = os.statvfs(self._filler.parent)
        return space.f_bavail * space.f_frsize

    def fill(self, leaving=0):
        with suppress(OSError), self._filler.open("ab", buffering=0) as filler:
            filler.write(bytes(max(self.free() - leaving, 0)))

    def empty(self):
        self._filler.unlink()

    @contextmanager
    def kept_full(self):
        """Another program takes whatever room comes free."""
        def take():
            while not done.wait(0.005):
                self.fill()

        done = threading.Event()
        self.fill()
        taker = threading.Thread(target=take)
        taker.start()
        try:
            yield
        finally:
            done.set()
            taker.join()

    def close(self):
        self._holder.communicate()


class SlowDisk:
    """`env` makes a program's syncs take the time that was last set."""

    def __init__(self, programs, folder):
        library = BIN.parent / "tests" / "libslow_disk.so"
        assert library.exists(), f"{library} is missing: build with -DROOKERY_TESTS=ON"
        self._delay = folder / "delay"
        self._delay.touch()
        self.env = {"LD_PRELOAD": library, "SLOW_DISK": self._delay,
                    "ASAN_OPTIONS": programs.env["ASAN_OPTIONS"] + ":verify_asan_link_order=0"}

    def take(self, seconds):
        os.truncate(self._delay, int(1000 * seconds))
