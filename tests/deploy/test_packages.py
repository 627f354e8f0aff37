"""The packages, and `cmake --install`, on a Debian 12 that has never seen the source."""

import json
import shutil
import subprocess

import pytest

from harness import ROOT, wait_until
from roots import Root, serving
from tools import PRACTICE, need, run

KEPT = "var/lib/rookery/ledger.db", "var/lib/rookery/identity", "var/lib/rookery-agent/identity"


@pytest.fixture(scope="module")
def root(tmp_path_factory, debs):
    made = Root(tmp_path_factory.mktemp("packages") / "root")
    for name in "agent", "controller":
        shutil.copy(next(debs.glob(f"rookery-{name}_*.deb")), made / f"tmp/{name}.deb")
    yield made
    shutil.rmtree(made.folder)


def mine(root, programs, free_port):
    """As the services' own users, with the state directories that systemd would make."""
    def has_share():
        return '"accepted"' in root.run("rookeryctl", "shares", "--format", "json")

    address = f"tcp://127.0.0.1:{free_port()}"
    (root / "tmp/farm.json").write_text(json.dumps(
        {"listen": address, "http": f"127.0.0.1:{free_port()}", "pools": [PRACTICE]}))
    for user in "rookery", "rookery-agent":
        shutil.rmtree(root / f"var/lib/{user}", ignore_errors=True)
        root.run("install", "-d", "-o", user, "-m", "700", f"/var/lib/{user}")

    controller = root.command("rookery-controller", "--config", "/tmp/farm.json", user="rookery")
    agent = root.command(
        "rookery-agent", "run", "--controller", address, "--token-file", "/tmp/token", "--devices",
        "cpu", "--name", "rig", user="rookery-agent", STATE_DIRECTORY="/var/lib/rookery-agent",
        POCL_CACHE_DIR="/var/lib/rookery-agent/pocl", POCL_MAX_PTHREAD_COUNT=1)
    with serving(programs, controller, label="controller"):
        wait_until(lambda: subprocess.run(root.command("rookeryctl", "health"),
                                          capture_output=True).returncode == 0, "the controller")
        (root / "tmp/token").write_text(root.run("rookeryctl", "token", "create"))
        with serving(programs, agent, label="agent") as rig:
            wait_until(lambda: rig.returncode is not None or has_share(), "a share", timeout=600)
    assert has_share()
    root.run("rookeryctl", "audit")


def test_lintian_finds_no_error_and_no_warning(debs):
    need("lintian")
    run("lintian", "--fail-on", "error,warning", *debs.glob("*.deb"))


def test_the_packages_mine_and_their_removal_keeps_the_ledger_and_keys(root, programs, free_port):
    root.install("/tmp/agent.deb")
    assert root.run("rookery-agent", "--version").startswith("rookery-agent ")
    assert not list(root.folder.glob("usr/lib/*/libcurl*")), "a rig needs no libcurl"
    assert {"video", "render"} <= set(root.run("id", "-Gn", "rookery-agent").split())
    root.install("/tmp/controller.deb", "pocl-opencl-icd")
    for program in "rookery-agent", "rookery-controller", "rookeryctl":
        assert (root / f"usr/share/man/man1/{program}.1.gz").exists()
        assert (root / f"usr/share/bash-completion/completions/{program}").exists()
    mine(root, programs, free_port)

    before = [(root / name).read_bytes() for name in KEPT]
    root.run("dpkg", "--purge", "rookery-agent", "rookery-controller")
    assert not list(root.folder.glob("usr/bin/rookery*"))
    assert [(root / name).read_bytes() for name in KEPT] == before


def test_an_installation_mines_after_its_clone_is_deleted(root, programs, free_port, tmp_path):
    need("git")
    # This leaves the libraries, and nothing of ours.
    root.install("/tmp/agent.deb", "/tmp/controller.deb", "pocl-opencl-icd")
    root.run("dpkg", "--purge", "rookery-agent", "rookery-controller")
    for user in "rookery", "rookery-agent":
        root.run("userdel", user)

    clone = tmp_path / "clone"
    run("git", "clone", "--quiet", "--depth", "1", f"file://{ROOT}", clone)
    run("cmake", "-S", clone, "-B", clone / "build", "-G", "Ninja")
    run("cmake", "--build", clone / "build")
    run("cmake", "--install", clone / "build", "--prefix", root / "usr/local")
    shutil.rmtree(clone)

    root.run("systemd-sysusers")
    assert root.run("sh", "-c", "command -v rookeryctl") == "/usr/local/bin/rookeryctl\n"
    mine(root, programs, free_port)
