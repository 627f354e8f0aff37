"""The ledger of a busy farm under kill -9, a full disk, a lock, a clock that jumps and a rival."""

import json
import os
import resource
import signal
import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from harness import wait_until
from harness.hash_pools import NiceHashDecredPool
from harness.invariants import assert_sound
from harness.simulator import Simulator

FAKETIME = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)


@pytest.fixture
def pool(pools):
    return pools(NiceHashDecredPool, difficulty=16)


@pytest.fixture
def controller(farm, pool):
    return farm.controller(pool, started=False, ramp_rig_gpus_per_second=1000)


@pytest.fixture
def mine(controller, pool):
    """Starts the controller and a simulated rig, which finds about 50 shares a second."""
    with ExitStack() as opened:
        def start(**options):
            controller.start(**options)
            rigs = opened.enter_context(closing(Simulator(
                controller.address.rpartition(":")[2], controller.token_file, 1, "--rate", 100)))
            pool.wait_for_accepted(5)
            return rigs

        yield start


def assert_books_right(farm, pool, rigs, **options):
    rigs.counts("hush")
    rows = assert_sound(farm, pool, **options)
    farm.controllers[0].ctl("audit")
    return rows


def refusal(programs, controller):
    config = controller.write_config()
    return programs.run("rookery-controller", "--config", config, status=1).stderr


def on_each_share(pool, action):
    """Calls it with the share's header as that arrives, before the pool has answered."""
    judge = type(pool).judge_header
    pool.judge_header = lambda job, header, hashes: (action(header),
                                                     judge(pool, job, header, hashes))[1]


def has_been_behind(controller):
    return "the ledger is behind" in controller.log


def wait_for_the_ledger(controller):
    wait_until(lambda: controller.status()["ledger"]["alarm"] is None, "the ledger to catch up")


def patched(header, patch):
    """A share's input, by the format of controller/ledger/headers.h."""
    whole, at = bytearray(header), 0
    while patch:
        at, length = at + patch[0], patch[1]
        whole[at:at + length] = patch[2:2 + length]
        at, patch = at + length, patch[2 + length:]
    return whole


def test_a_share_is_on_the_disk_before_the_pool_sees_it_or_the_alarm_is_up(
        farm, controller, pool, mine):
    """So no moment is left at which kill -9 could lose one unannounced. Under the lock no commit
    can finish, however quick the disk."""
    def check(header):
        nonce = int.from_bytes(header[140:144], "little")
        with closing(sqlite3.connect(controller.state_dir / "ledger.db")) as db:
            rows = db.execute(
                "SELECT bytes, patch FROM shares JOIN headers ON headers.id = header"
                " WHERE nonce & 0xffffffff = ? AND outcome = 'pending'", [nonce]).fetchall()
        stored = [patched(*row) for row in rows]
        assert header in stored or has_been_behind(controller), "a share came before its row"

    on_each_share(pool, check)
    rigs = mine()
    with controller.ledger_locked():
        wait_until(lambda: has_been_behind(controller), "the alarm")
        pool.wait_for_accepted(5)
    wait_for_the_ledger(controller)
    assert_books_right(farm, pool, rigs)


def test_after_kill_9_the_ledger_has_every_share_and_lists_those_without_a_verdict(
        farm, controller, pool, mine):
    fatal = []

    def kill_controller(header):
        on_each_share(pool, lambda header: None)
        os.kill(controller.process.pid, signal.SIGKILL)
        fatal.append(header.hex())

    rigs = mine()
    on_each_share(pool, kill_controller)
    assert controller.process.wait() == -signal.SIGKILL
    wait_until(lambda: not pool.miners, "the pool to read the last shares")
    controller.start()
    rigs.wait_for(lambda now: now.in_session and not now.unacknowledged, "the solutions' resending")
    rows = assert_books_right(farm, pool, rigs, unanswered=True)
    outcomes = {row["input"]: row["outcome"] for row in rows}
    assert outcomes.get(fatal[0]) == "unanswered" or has_been_behind(controller)
    assert "pending" not in outcomes.values()


def test_a_full_disk_stops_no_share_and_loses_no_row(farm, controller, pool, mine):
    def limit_files(size):
        resource.prlimit(controller.process.pid, resource.RLIMIT_FSIZE,
                         (size, resource.RLIM_INFINITY))

    rigs = mine()
    limit_files(0)  # Its log cannot be written either.
    wait_until(lambda: "ledger.db" in (controller.status()["ledger"]["alarm"] or ""), "the alarm")
    pool.wait_for_accepted(5, pool.new_block())
    assert b"\nrookery_ledger_alarm 1" in controller.get("/metrics")[1] and controller.is_ready()
    limit_files(resource.RLIM_INFINITY)
    wait_for_the_ledger(controller)
    assert_books_right(farm, pool, rigs)


def test_a_start_that_cannot_be_recorded_is_refused(programs, controller, pool):
    """Its number keeps its nonces apart from the last start's."""
    controller.start()
    controller.stop()
    logins = len(pool.logins)
    with closing(sqlite3.connect(controller.state_dir / "ledger.db")) as db:
        db.execute("CREATE TRIGGER full BEFORE INSERT ON starts"
                   " BEGIN SELECT raise(ABORT, 'disk is full'); END")
    said = refusal(programs, controller)
    assert "cannot record this start" in said and "disk is full" in said
    assert len(pool.logins) == logins


def test_a_second_controller_on_the_state_directory_touches_nothing(
        programs, farm, controller, pool):
    controller.start()
    wait_until(controller.is_ready, "the pool's job")
    rival = farm.controller(pool, started=False, state_dir=str(controller.state_dir))
    said = refusal(programs, rival)
    assert "in use by another controller" in said and len(pool.logins) == 1
    assert json.loads(controller.ctl("status", "--json"))["start_number"] == 1
    with closing(sqlite3.connect(controller.state_dir / "ledger.db")) as db:
        assert db.execute("SELECT count(*) FROM starts").fetchone() == (1,)


@pytest.mark.skipif(not FAKETIME, reason="libfaketime is not installed")
def test_a_clock_that_jumps_changes_only_the_times_of_rows(
        programs, farm, controller, pool, mine, tmp_path):
    clock = tmp_path / "clock"

    def jump(offset):
        clock.with_suffix(".new").write_text(offset)
        clock.with_suffix(".new").replace(clock)

    jump("+0")
    rigs = mine(env={
        "LD_PRELOAD": FAKETIME, "FAKETIME_TIMESTAMP_FILE": clock, "FAKETIME_NO_CACHE": 1,
        "FAKETIME_DONT_FAKE_MONOTONIC": 1, "FAKETIME_FORCE_MONOTONIC_FIX": 0, "NO_FAKE_STAT": 1,
        "ASAN_OPTIONS": programs.env["ASAN_OPTIONS"] + ":verify_asan_link_order=0"})
    for offset in "+3650d", "-3650d":
        jump(offset)
        beats = rigs.counts().heartbeats
        controller.ctl("reload")  # which prunes at once
        rigs.wait_for(lambda now: now.heartbeats > beats, "a heartbeat")
        pool.wait_for_accepted(5)
    assert len(pool.logins) == 1 and rigs.counts().sessions_lost == 0

    rows = sorted(assert_books_right(farm, pool, rigs), key=lambda row: int(row["sequence"]))
    years = [int(row["time"][:4]) for row in rows]
    assert years.index(max(years)) < years.index(min(years)) and max(years) - min(years) >= 19
    for row in json.loads(controller.ctl("losses", "--format", "json")):
        parts = {name: int(value) for name, value in row.items() if name.endswith("_ms")}
        assert min(parts.values()) >= 0 and parts["total_ms"] < 8 * 3600_000, parts
