"""Sick GPUs, the rig's hook and the controller's settings, on PoCL posing as several GPUs."""

import os
import re
import signal
from contextlib import closing
from datetime import datetime, timedelta

import pytest

from harness import wait_until
from harness.fake_icd import GIB, amd, machine, needs_fake_icd
from harness.mock_controller import ENDLESS, MockController, finished
from harness.rig import A, B, C, GPUS, D, Rig

pytestmark = needs_fake_icd


@pytest.fixture
def rig(programs, wire, free_port, tmp_path):
    with closing(Rig(programs, wire, free_port(), tmp_path)) as made:
        yield made


def unbuildable(count):
    return machine(AMD=[amd("Ellesmere", "RX `580`", bus + 1) for bus in range(count)])


def search_one(controller, device, algorithm="cuckatoo15"):
    before = finished(controller.reports(device)[-1], algorithm)
    controller.lease(110, 110, algorithm, device=device)
    controller.wait_for_gpu(device, "IDLE", lambda report: finished(report, algorithm) > before)


def start_mining(rig, *devices):
    for device in devices:
        rig.controller.lease(2**32, ENDLESS, device=device)
    for device in devices:
        rig.controller.wait_for_gpu(device, "MINING", lambda report: report.rate > 0)


def test_an_aborted_lease_stops_in_mid_graph_and_its_time_counts_as_dead(rig):
    controller = rig.controller
    rig.start(gpus=1)
    search_one(controller, A)
    rig.sicken("HANGS")
    rig.sicken("SPINS")
    doomed = controller.lease(112, ENDLESS, device=A)
    wait_until(lambda: "L" in (rig.folder / "SPINS").read_text(), "the graph to be under way")
    controller.cancel(doomed, abort_now=True)
    controller.wait_for_need(controller.lease(125, 125, device=A))
    rig.cure("HANGS")
    report = controller.wait_for_gpu(A, "IDLE", lambda report: finished(report) > 1)
    assert [nonce for nonce, _ in controller.found()] == [110, 125] and finished(report) == 2
    assert report.dead_work_ms > 0 and report.slowest_abort_ms > 0


def test_a_hung_gpu_reads_zero_and_hung_within_30_s_and_a_slow_build_does_not(rig, wire):
    controller = rig.controller
    # A CPU's limit grows with its self-test, in which PoCL compiles whatever it has not cached.
    rig.programs.run("rookery-agent", "bench", "--devices", "cpu", "--algorithm", "cuckatoo15",
                     "--seconds", 0.01)
    rig.sicken("BUILDS", C)
    rig.start(gpus=3)
    controller.lease(110, 110, device=C)
    start_mining(rig, A, B)
    began = len(controller.heartbeats)
    rig.sicken("HANGS", A)
    os.kill(rig.workers(B)[0], signal.SIGSTOP)

    # The agent's heartbeats are the clock, so that a busy machine cannot fail the test.
    wait_until(lambda: len(controller.heartbeats) > began + 30 / 0.4 or all(
        wire.HUNG in [report.state for report in controller.reports(device)] for device in (A, B)),
        "two hung GPUs, or 30 s of heartbeats")
    for device, cause in (A, "has finished nothing"), (B, "hangs in a driver call"):
        hung = [report for report in controller.reports(device) if report.state == wire.HUNG]
        assert hung and cause in hung[0].reason and not any(report.rate for report in hung)
    assert {report.state for report in controller.reports(C, began)} == {wire.STARTING}

    rig.cure("HANGS")
    rig.cure("BUILDS")
    controller.wait_for_gpu(C, "IDLE", lambda report: finished(report) == 1)
    for device in A, B:
        search_one(controller, device)
    assert [len(rig.workers(device)) for device in (A, B, C)] == [2, 2, 1]


def test_a_failing_gpu_backs_off_and_is_set_aside_while_the_others_never_pause(rig, wire):
    controller = rig.controller
    rig.sicken("MISCALCULATES", A)
    rig.start("--max-failures", 3, "--hook", rig.hook, gpus=2)
    start_mining(rig, B)
    rig.sicken("DAWDLES", B)
    began = len(controller.heartbeats)
    controller.lease(110, 110, device=A)
    wait_until(lambda: len(rig.workers(A)) > 3 or len(rig.hook_calls(A)) > 1, "the third failure")
    assert re.findall(r"trying again in (\d+) s", rig.agent.stderr) == ["1", "2"]
    assert "failure 3 in a row: the self-test" in controller.wait_for_gpu(A, "SET_ASIDE").reason
    [_, call] = rig.hook_calls(A)
    assert call[:5] == ["set_aside", A, "cuckatoo15", "$(rig)", "amd"] and "self-test" in call[6]

    rig.cure("MISCALCULATES")
    controller.needs.clear()
    controller.pulse = {"retries": [B, "0000:99:00.0"]}
    controller.lease(110, 110, device=A)
    rig.wait_for_status(A, state="set_aside")
    controller.wait_for_beats(2)
    assert len(rig.workers(A)) == 3 and A not in [need.device for need in controller.needs]

    controller.pulse = {"retries": [A]}
    assert not controller.wait_for_gpu(A, "IDLE").reason
    search_one(controller, A)
    assert [call[0] for call in rig.hook_calls(A)] == ["algorithm", "set_aside", "algorithm"]
    others = controller.reports(B, began)
    assert {report.state for report in others} == {wire.MINING} and len(rig.workers(B)) == 1
    assert finished(others[-1]) > finished(others[0])


@pytest.mark.slow
def test_a_worker_that_cannot_be_killed_gets_its_gpu_set_aside(rig):
    rig.sicken("IMMORTAL")
    rig.start("--max-failures", 3, "--hook", rig.hook, gpus=1)
    search_one(rig.controller, A)
    os.kill(rig.workers(A)[0], signal.SIGSTOP)
    assert "cannot be killed" in rig.controller.wait_for_gpu(A, "SET_ASIDE").reason
    wait_until(lambda: len(rig.hook_calls(A)) == 2, "the hook")
    assert rig.hook_calls(A)[1][0] == "set_aside" and len(rig.workers(A)) == 1


@pytest.mark.slow
def test_a_worker_that_sticks_after_a_lack_of_memory_is_not_forgiven(rig):
    rig.start("--max-failures", 1, gpus=1)
    rig.sicken("IMMORTAL")
    for sickness in "CROWDED", "LINGERS":
        rig.sicken(sickness, A)
    rig.controller.lease(0, 0, "cuckatoo24", device=A)
    rig.agent.wait_for_log("memory is free")
    assert "cannot be killed" in rig.controller.wait_for_gpu(A, "SET_ASIDE").reason
    rig.cure("LINGERS")


def test_a_gpu_waits_for_the_hook_before_each_new_algorithm(rig):
    controller = rig.controller
    rig.start("--hook", rig.hook, gpus=1)
    search_one(controller, A)
    (rig.folder / "hold").touch()
    controller.lease(0, 0, "cuckaroo15", device=A)
    controller.wait_for_gpu(A, "STARTING", lambda report: "hook" in report.reason)
    controller.wait_for_beats(2)
    assert len(rig.workers(A)) == 1
    (rig.folder / "hold").unlink()
    controller.wait_for_gpu(A, "IDLE", lambda report: finished(report, "cuckaroo15") == 1)
    assert [call[:3] for call in rig.hook_calls(A)] == [
        ["algorithm", A, "cuckatoo15"], ["algorithm", A, "cuckaroo15"]]


def test_a_hook_that_hangs_fails_or_vanishes_holds_no_gpu_up(rig):
    rig.hook.write_text(f'#!/bin/sh\n[ "$2" = {A} ] || exit 3\n'
                        'sleep 600 &\necho "$ROOKERY_HOOK_MODEL has $!"\nwait\n')
    agent = rig.start("--hook", rig.hook, "--hook-seconds", 1, machine=unbuildable(3))
    for device in A, B:
        rig.controller.lease(0, 0, device=device)
    agent.wait_for_log(f'{A}: the hook for "algorithm" has passed --hook-seconds')
    agent.wait_for_log(f'{B}: the hook for "algorithm" exited with status 3')
    sleeper = agent.wait_for_log(r"^RX `580` has (\d+)")[1]
    wait_until(lambda: not is_alive(sleeper), "the hook's child to end")
    rig.hook.unlink()
    rig.controller.lease(0, 0, device=C)
    agent.wait_for_log(f"{C}: cannot run the hook")
    wait_until(lambda: all(map(rig.workers, (A, B, C))), "each GPU to start")


def is_alive(pid):
    try:
        with open(f"/proc/{pid}/stat") as stat:
            return stat.read().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_each_setting_ends_only_its_own_gpus_worker(rig):
    controller = rig.controller
    controller.tell(settings=[{"device": A, "memory_bytes": 8 * GIB, "launch_us": 1}])
    rig.start("--hook", rig.hook, "--memory-gib", 4, "--launch-ms", 30, gpus=2)

    def options_of(device):
        search_one(controller, device)
        options = rig.worker_options(device)
        return float(options["--memory-gib"]), float(options["--launch-ms"])

    def change(**setting):
        controller.tell(settings=[{"device": A, **setting}])
        wait_until(lambda: not is_alive(rig.workers(A)[-1]), "the worker to end")

    assert (options_of(A), options_of(B)) == ((4, 1), (4, 30))
    change(memory_bytes=GIB // 2)
    controller.lease(0, 0, "cuckatoo31", device=A)
    rig.agent.wait_for_log("needs more than the 512.0 MiB that the controller's memory_gib allows")
    assert options_of(A) == (0.5, 30)

    change(memory_bytes=GIB // 2, quarantined=True)
    wait_until(lambda: rig.hook_calls(A)[-1][0] == "quarantined", "the hook")
    for state in "quarantined", "disabled":
        change(**{state: True})
        rig.wait_for_status(A, state=state)
        controller.needs.clear()
        controller.lease(0, 0, device=A)
        controller.wait_for_beats(2)
        assert {need.device for need in controller.needs} == {B} and len(rig.workers(A)) == 2

    controller.tell()
    wait_until(lambda: A in [need.device for need in controller.needs], "a Want")
    assert [call[0] for call in rig.hook_calls(A)] == ["algorithm", "quarantined"]
    assert len(rig.workers(B)) == 1 and is_alive(rig.workers(B)[0])
    assert " error " not in rig.agent.stderr


def test_the_settings_are_those_of_the_controller_that_it_works_for(rig, wire, free_port):
    main = rig.controller
    main.partition = 1, 2
    main.tell(settings=[{"device": A, "quarantined": True}])
    with closing(MockController(wire, free_port(), main.token_file, main.keys, (2, 2))) as standby:
        standby.tell(settings=[{"device": B, "disabled": True}])
        agent = rig.start("--controller", standby.address, "--hook", rig.hook,
                          machine=unbuildable(2))
        standby.start()
        standby.wait_for_beats(2)
        assert {need.device for need in main.needs} == {B} and "disabled" not in agent.stderr
        main.close()
        standby.wait_for_need()
        assert {need.device for need in standby.needs} == {A}
    agent.wait_for_log(f"{standby.address}: (the connection closed|it has gone silent)")
    status = rig.folder / "status"
    wait_until(lambda: '"connected": false' in status.read_text(), "the rig to be alone")
    rig.wait_for_status(B, state="disabled")
    assert not rig.hook_calls(A), "a hook that reboots the rig would run after every boot"


def test_gpus_that_start_by_themselves_keep_the_interval(rig):
    controller = rig.controller
    controller.tell(start_interval_ms=300)
    agent = rig.start("--max-failures", 2, machine=unbuildable(4))
    for device in GPUS:
        controller.lease(0, 0, device=device)
    for device in GPUS:
        controller.wait_for_gpu(device, "SET_ASIDE", since=0)
    controller.tell(start_interval_ms=3_600_000)
    controller.pulse = {**controller.pulse, "retries": GPUS}
    controller.wait_for_gpu(D, "FAILED")
    controller.wait_for_beats(2)
    assert [len(rig.workers(device)) for device in GPUS] == [2] * 4

    def restarted_at(device):
        stamp = re.findall(rf"^(\S+)Z .*{device} .*: starting ", agent.stderr, re.MULTILINE)[1]
        return datetime.fromisoformat(stamp)

    controller.tell(start_interval_ms=1)
    wait_until(lambda: all(len(rig.workers(device)) > 2 for device in GPUS), "the retries")
    times = sorted(map(restarted_at, GPUS))
    assert times[-1] - times[0] > timedelta(milliseconds=2 * 300)
