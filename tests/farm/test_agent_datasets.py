"""An agent's workers and commands with the algorithms that have a dataset, at toy size on PoCL."""

import fcntl
import json
import os
import re
from contextlib import closing
from pathlib import Path

import pytest

from harness import VECTORS, wait_until
from harness.fake_icd import amd, machine, needs_fake_icd
from harness.mock_controller import finished
from harness.rig import A, B, Rig

pytestmark = needs_fake_icd

SCAN = json.loads((VECTORS / "ethash.json").read_text())["scans"][0]
FIRST, LAST = int(SCAN["first_nonce"], 16), int(SCAN["last_nonce"], 16)
WINNERS = [int(each, 16) for each in SCAN["winners"]]
EPOCH = 30000
GIB = 2**30


@pytest.fixture
def rig(programs, wire, free_port, tmp_path):
    with closing(Rig(programs, wire, free_port(), tmp_path)) as made:
        yield made


def lease(rig, device, height, algorithm="ethash-toy", **changes):
    return rig.controller.lease(FIRST, LAST, algorithm, device=device, height=height,
                                prefix=bytes.fromhex(SCAN["header_hash"]),
                                target=bytes.fromhex(SCAN["target"]), **changes)


def winners(rig, device, *leases):
    """Waits until the GPU has searched these, its newest leases, and returns each one's nonces."""
    searched = rig.searched = getattr(rig, "searched", {})
    searched[device] = searched.get(device, 0) + len(leases) * (LAST - FIRST + 1)
    rig.controller.wait_for_gpu(
        device, "IDLE", lambda report: finished(report, "ethash-toy") == searched[device])
    return [sorted({each.nonce for each in rig.controller.solutions if each.lease == lease_id})
            for lease_id in leases]


def mapped_caches(worker):
    """(inode, path) of each; the path of a file that was replaced ends in "(deleted)"."""
    return {tuple(line.split(maxsplit=5)[4:]) for line in
            Path(f"/proc/{worker}/maps").read_text().splitlines() if ".light" in line}


def test_workers_share_their_caches_and_follow_the_height(rig):
    caches = rig.folder / "cache" / "light"
    caches.mkdir(parents=True)
    turn = os.open(caches, os.O_RDONLY)
    fcntl.flock(turn, fcntl.LOCK_EX)  # as a third worker that builds the cache would
    agent = rig.start("--cache-dir", caches.parent, gpus=2)
    expired, first = lease(rig, A, 0, lifetime_ms=1500), lease(rig, B, 0)
    for device in A, B:
        rig.wait_for_status(device, state="building", built_percent=0,
                            reason="building the light cache for height 0")
    agent.wait_for_log(rf"{A} .*: building the light cache for height 0: 0 %")
    rig.controller.wait_for_need(expired)
    again = lease(rig, A, 0)
    os.close(turn)
    assert winners(rig, A, again) == winners(rig, B, first) == [WINNERS]
    rig.wait_for_status(A, state="idle")

    # The next epoch's cache is there before any lease needs it.
    [one], [other] = rig.workers(A), rig.workers(B)
    wait_until(lambda: len(mapped_caches(one)) == len(mapped_caches(other)) == 2, "both caches")
    assert mapped_caches(one) == mapped_caches(other) == {
        (str(path.stat().st_ino), str(path)) for path in caches.iterdir()}

    later, back, skipped = winners(rig, A, *(lease(rig, A, at) for at in (EPOCH, 5, 3 * EPOCH)))
    assert back == WINNERS and later == skipped != WINNERS and later

    built = agent.stderr.count("built the dataset")
    ordered = lease(rig, B, 0, rebuilds=1), lease(rig, B, 0, rebuilds=1)
    assert winners(rig, B, *ordered) == [WINNERS] * 2
    assert agent.stderr.count("built the dataset") == built + 1

    lease(rig, B, 2**32 - 1)
    agent.wait_for_log("skipped lease .*: the height 4294967295 is beyond any that ethash-toy")
    assert (rig.workers(A), rig.workers(B)) == ([one], [other])


def test_a_dataset_without_room_is_no_fault_of_the_gpu(rig):
    agent = rig.start("--memory-gib", 2, gpus=1)
    [needs] = [each.least_memory_bytes for each in rig.controller.hellos[0].devices[0].abilities
               if each.algorithm == "ethash"]
    assert 0 < needs < GIB / 2
    lease(rig, A, 200 * EPOCH, "ethash")
    agent.wait_for_log("ethash needs 2.8 GiB at height 6000000 and --memory-gib allows 2.0 GiB")
    rig.sicken("CROWDED")
    lease(rig, A, 64 * EPOCH, "ethash")
    report = rig.controller.wait_for_gpu(A, "IDLE", lambda report: report.lacked_bytes)
    assert 1.5 * GIB < report.lacked_bytes < 1.6 * GIB


@pytest.mark.slow
def test_a_gpu_that_hangs_while_it_builds_is_restarted(rig):
    rig.start(gpus=1)
    assert winners(rig, A, lease(rig, A, 0)) == [WINNERS]
    rig.sicken("HANGS")
    lease(rig, A, EPOCH)
    rig.wait_for_status(A, state="building", reason=f"building the dataset for height {EPOCH}")
    assert "finished nothing" in rig.controller.wait_for_gpu(A, "HUNG").reason
    rig.cure("HANGS")
    rig.controller.wait_for_gpu(A, "IDLE")
    assert rig.worker_options(A)["--height"] == str(EPOCH)


@pytest.mark.slow
def test_eight_gpus_compile_each_program_once(rig):
    run = rig.programs.run(
        "rookery-agent", "bench", "--algorithm", "ethash-toy", "--plan", "64x8", "--seconds", 0.2,
        "--cache-dir", rig.folder / "cache", "--log-level", "debug",
        env={**rig.env, "SICK_GPU_POSES": 8}, timeout=900)
    assert run.stderr.count("building the kernels") == 2  # the dataset's and the search's
    assert run.stderr.count("loaded the kernels") == 2 * 7


@pytest.mark.slow
def test_bench_meters_a_gpu_once_it_has_timed_its_plans(rig):
    rig.set_hwmon(A, temp1_input=60000, power1_average=123_000_000)
    run = rig.programs.run(
        "rookery-agent", "bench", "--algorithm", "autolykos2-toy", "--seconds", 2, "--json",
        "--log-level", "debug", env={**rig.env, "SICK_GPU_POSES": 1}, timeout=900)
    assert json.loads(run.stdout)["watts"] == pytest.approx(123, rel=0.01)
    assert "the plan single-128x2 makes" in run.stderr


def test_bench_gives_the_rate_over_whole_blocks(programs):
    run = programs.run("rookery-agent", "bench", "--devices", "cpu", "--algorithm",
                       "autolykos2-toy", "--height", 3, "--seconds", 0.5, "--json")
    line = json.loads(run.stdout)
    assert line["height"] == 3 and "watts" not in line
    assert 0 < line["dataset_seconds"] < line["setup_seconds"]
    assert line["rate_over_blocks"] > 0 and line["verified"] > 0 == line["invalid"]


def test_devices_tells_when_a_gpu_is_outgrown(programs):
    env = machine(AMD=[amd("Ellesmere", "RX 580", 1)])
    line = json.loads(programs.run("rookery-agent", "devices", "--json", env=env).stdout)
    outgrown = {each["algorithm"]: each for each in line["outgrown"]}
    assert {"kawpow", "etchash", "firopow"} <= set(line["can_run"]) and "firopow" not in outgrown
    assert "octopus" in [each["algorithm"] for each in line["cannot_run"]]
    height, month = outgrown["kawpow"]["height"], outgrown["kawpow"]["month"]
    assert height % 7500 == 0 and "2029" < month < "2031"
    text = programs.run("rookery-agent", "devices", env=env).stdout
    assert f"can run: kawpow, until height {height} (about {month})\n" in text
    assert re.search(r"cannot run: octopus .*, which is enough only below height \d{9}\n", text)
    run = programs.run("rookery-agent", "bench", "--algorithm", "kawpow", "--height", height,
                       env=env, status=1)
    assert f"at height {height} and the GPU has" in run.stderr


SOLVE = ["solve", "--header", SCAN["header_hash"], "--first", 0, "--count", 1, "--algorithm"]


@pytest.mark.parametrize("arguments, complaint", [
    ([*SOLVE, "kawpow"], "kawpow needs the block's --height"),
    ([*SOLVE, "kawpow", "--height", 2**64 - 1], "is beyond any that kawpow takes"),
    (["bench", "--algorithm", "octopus", "--height", "1,000"], "in digits alone"),
    (["bench", "--algorithm", "tribus", "--height", 5], "tribus has no dataset"),
    (["bench", "--algorithm", "tribus", "--block-seconds", 5], "an algorithm with a dataset")])
def test_a_wrong_height_is_refused(programs, arguments, complaint):
    assert complaint in programs.run("rookery-agent", *arguments, status=2).stderr
