"""The agent's tarball, and the same as a custom miner of Hive OS, in a root without our libraries.

That root stands in for Hive: the scripts are sourced and run as Hive does it."""

import json
import os
import shutil
import signal

import pytest

from harness import BIN, wait_until
from roots import Root, serving
from tools import DEPLOY, PRACTICE, TOOLCHAIN, run

MINER = "/hive/miners/custom/rookery"
POCL = {"POCL_CACHE_DIR": "/tmp/pocl", "POCL_MAX_PTHREAD_COUNT": 1}
SOURCE = f"source {MINER}/h-manifest.conf; source {MINER}/"


@pytest.fixture(scope="module")
def root(tmp_path_factory, archives):
    made = Root(tmp_path_factory.mktemp("tarball") / "root")
    made.install("pocl-opencl-icd", "jq")
    for library in made.folder.glob("usr/lib/*/libOpenCL.so*"):
        library.unlink()
    for name in "protobuf-c", "sodium", "uv", "zmq":
        assert not list(made.folder.glob(f"usr/lib/*/lib{name}.so*"))
    yield made
    shutil.rmtree(made.folder)


def unpack(archive, folder, *options):
    folder.mkdir(parents=True, exist_ok=True)
    run("tar", "-xf", archive, "-C", folder, *options)
    return folder


def test_it_needs_only_an_old_glibc(archives, tmp_path):
    tree = unpack(archives[0], tmp_path, "--strip-components=1")
    run(DEPLOY / "tarball/check-symbols", tree)
    glibc = TOOLCHAIN / "x86_64-conda-linux-gnu/sysroot/lib64"
    loader = glibc / "ld-linux-x86-64.so.2", "--library-path", glibc, tree / "bin/rookery-agent"
    assert run(*loader, "--version", env={"LD_BIND_NOW": 1}).stdout.startswith("rookery-agent ")
    for file in [tree / "bin/rookery-agent", *tree.glob("lib/*.so*")]:
        assert str(TOOLCHAIN).encode() not in file.read_bytes()
    assert "libzmq.so.5: zeromq" in (tree / "licences/LIBRARIES").read_text()


def test_the_check_refuses_a_new_glibc_and_a_missing_library(archives, tmp_path):
    tree = unpack(archives[0], tmp_path, "--strip-components=1")
    (tree / "lib/libstdc++.so.6").unlink()
    shutil.copy(BIN / "rookery-agent", tree / "bin")
    said = run(DEPLOY / "tarball/check-symbols", tree, status=1).stderr
    assert "bin/rookery-agent needs GLIBC_2.34 of libc.so.6" in said
    assert "lib/libzmq.so.5 needs libstdc++.so.6, which is not bundled" in said


def test_it_mines_from_any_folder_with_its_own_libraries(archives, root, farm, programs):
    unpack(archives[0], root / "opt/any folder", "--strip-components=1")
    (root / "usr/local/bin/rookery-agent").symlink_to("/opt/any folder/bin/rookery-agent")
    loaded = root.run("env", "LD_TRACE_LOADED_OBJECTS=1", "rookery-agent")
    for name in "OpenCL", "jansson", "stdc++", "zmq":
        assert f"=> /opt/any folder/bin/../lib/lib{name}.so" in loaded

    controller = farm.controller(PRACTICE)
    shutil.copy(controller.token_file, root / "tmp/token")
    with serving(programs, root.command(
            "rookery-agent", "run", "--controller", controller.address, "--token-file",
            "/tmp/token", "--devices", "cpu", "--state-dir", "/tmp/state", **POCL)) as agent:
        wait_until(lambda: agent.returncode is not None or controller.rigs_with("accepted"),
                   "a share", timeout=600)
    assert controller.rigs_with("accepted")


def hive_stats(root):
    """As Hive's agent does it: sourced, from some other folder."""
    khs, stats = root.run("bash", "-c", SOURCE + 'h-stats.sh; echo "$khs"; echo "$stats"',
                          ).splitlines()
    return float(khs), json.loads(stats)


def hive_start(root, archive, controller):
    shutil.rmtree(root / MINER[1:], ignore_errors=True)
    unpack(archive, root / "hive/miners/custom")
    root.run("bash", "-c", SOURCE + "h-config.sh",
             CUSTOM_URL="stratum+" + controller.address, CUSTOM_TEMPLATE="hive rig",
             CUSTOM_PASS=controller.token_file.read_text().strip(),
             CUSTOM_USER_CONFIG="--devices cpu\r\n--log-level 'info'")
    return root.command(f"{MINER}/h-run.sh", **POCL)


def test_hive_runs_it_and_its_statistics_match_the_controllers(archives, root, farm, programs):
    def gpu():
        return controller.connected_rigs().get("hive rig", {"devices": [None]})["devices"][0]

    def rates_agree():
        assert miner.returncode is None, miner.stdout
        claimed = gpu() and gpu()["rate_claimed"]
        return claimed and abs(hive_stats(root)[0] * 1000 / claimed - 1) < 0.1

    controller = farm.controller(PRACTICE)
    with serving(programs, hive_start(root, archives[1], controller)) as miner:
        wait_until(rates_agree, "Hive's rate to be the controller's", timeout=600)
        controller.wait_for_count("shares", "accepted", 3)
        assert hive_stats(root)[1]["algo"] == gpu()["algorithm"] == PRACTICE["algorithm"]
        controller.ctl("pause", "--now")
        wait_until(lambda: hive_stats(root)[1]["ar"] == [
            controller.status()["shares"][outcome] for outcome in ("accepted", "rejected")],
            "Hive's counts to be the controller's")
        rig = controller.connected_rigs()["hive rig"]
        assert hive_stats(root)[1]["ver"] == rig["agent_version"]
    assert hive_stats(root) == (0, None)
    log = (root / "var/log/miner/custom/rookery/rookery.log").read_text()
    assert "hive rig" in log and controller.token_file.read_text().strip() not in log
    wait_until(lambda: not controller.connected_rigs(), "the rig to leave")

    # An upgrade replaces the folder. Hive then stops the miner with Ctrl-C.
    miner = programs.start(*hive_start(root, archives[1], controller))
    assert wait_until(controller.connected_rigs, "the rig")["hive rig"]["key"] == rig["key"]
    os.killpg(miner.pid, signal.SIGINT)
    assert miner.wait() == 0


def test_hive_gets_each_gpus_bus_and_sensors(archives, root):
    unpack(archives[1], root / "hive/miners/custom")
    gpu = {"state": "mining", "algorithm": "cuckatoo32", "rate": 1.5, "temperature_celsius": 61.5,
           "fan_percent": 70}
    (root / "run/rookery-agent").mkdir(exist_ok=True)
    status = root / "run/rookery-agent/status.json"
    status.write_text(json.dumps({
        "format": 1, "time": run("date", "-u", "+%FT%TZ").stdout.strip(), "version": "9",
        "uptime_seconds": 5, "shares": {"accepted": 7, "rejected": 2},
        "devices": [{**gpu, "id": "0000:0a:00.0"}, {**gpu, "id": "0000:c1:00.0", "rate": 0.5},
                    {"id": "0001:03:00.0", "algorithm": None, "rate": 0,
                     "temperature_celsius": None, "fan_percent": None}]}))
    assert hive_stats(root) == (0.002, {
        "hs": [1.5, 0.5, 0], "hs_units": "hs", "temp": [61, 61, 0], "fan": [70, 70, 0], "uptime": 5,
        "ver": "9", "ar": [7, 2], "algo": "cuckatoo32", "bus_numbers": [10, 193, 3]})
    status.write_text(status.read_text().replace('"time": "2', '"time": "1'))
    assert hive_stats(root) == (0, None)
