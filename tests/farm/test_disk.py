"""The ledger on a disk that is full, slow or dead, and beside a rig that floods it."""

import json
import os
import re
import shutil
import signal
import sqlite3
import stat
from collections import Counter
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import pytest

from harness import wait_until
from harness.books import Books
from harness.disks import SlowDisk, SmallDisk
from harness.farm import Farm
from harness.hash_pools import NiceHashDecredPool
from harness.invariants import assert_records_agree, assert_sound
from harness.simulator import Simulator

FAKETIME = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
MIB = 2**20
PRACTICE = {"url": "practice://", "algorithm": "blake3-decred"}
NO_RAMP = {"ramp_rig_gpus_per_second": 1000, "ramp_farm_gpus_per_second": 1000}
BEHIND = "the ledger is behind"


@pytest.fixture
def pool(pools):
    return pools(NiceHashDecredPool, difficulty=16)


@pytest.fixture
def mine():
    """mine(controller) gives simulated rigs, which find about 50 pool shares a second each."""
    with ExitStack() as opened:
        yield lambda controller, rigs=1, rate=100: opened.enter_context(closing(Simulator(
            controller.address.rpartition(":")[2], controller.token_file, rigs, "--rate", rate)))


@pytest.fixture
def disk(programs, tmp_path):
    with closing(SmallDisk(programs, tmp_path / "disk", 8 * MIB)) as small:
        yield small


def start_on(disk, farm, *pools, **keys):
    controller = farm.controller(
        *pools, started=False, state_dir=str(disk.folder / "state"), **NO_RAMP, **keys)
    controller.state_dir = disk.folder / "state"
    controller.token_file = disk.seen_from_here(controller.state_dir / "join-token")
    controller.start(log_level="info")
    return controller


@pytest.fixture
def start_on_disk(disk, free_port, tmp_path):
    return partial(start_on, disk, Farm(disk, free_port, tmp_path))


@pytest.fixture
def slow(programs, tmp_path):
    return SlowDisk(programs, tmp_path)


def metric(controller, name):
    return float(re.search(rf"^rookery_{name} (\S+)$", controller.get("/metrics")[1].decode(),
                           re.MULTILINE)[1])


def totals(controller):
    """By rig and outcome."""
    return {row["rig"]: row
            for row in json.loads(controller.ctl("report", "--by", "rig", "--format", "json"))}


def sent(controller):
    return sum(row[outcome] for row in totals(controller).values()
               for outcome in ("accepted", "unanswered", "pending"))


def gaps(controller):
    with closing(sqlite3.connect(controller.state_dir / "ledger.db")) as db:
        return [cause for cause, in db.execute("SELECT cause FROM gaps")]


@pytest.mark.parametrize("end", ["kill", "stop"])
def test_a_full_disk_loses_no_share_and_the_controller_starts_on_it(
        disk, start_on_disk, pool, mine, end):
    controller = start_on_disk(pool)
    rigs = mine(controller)
    pool.wait_for_accepted(5)
    with disk.kept_full():
        pool.wait_for_accepted(100)
        getattr(controller, end)()
    wait_until(lambda: not pool.miners, "the pool to read the last shares")
    assert sent(controller) >= len(pool.accepted())
    disk.fill()
    controller.start()
    with disk.kept_full():
        pool.wait_for_accepted(10, pool.new_block())
        rigs.counts("hush")
        controller.stop()
    assert_records_agree(controller.shares(), [pool], unanswered=True)
    controller.ctl("audit")
    assert BEHIND not in controller.log


def test_a_stop_frees_no_room_of_the_log_and_leaves_nothing_in_it(programs, farm, tmp_path):
    controller = farm.controller(PRACTICE)
    copy = tmp_path / "copy.db"
    controller.ctl("backup", copy)
    controller.ctl("pause")
    controller.stop()
    assert (controller.state_dir / "ledger.db-wal").stat().st_size > 0
    shutil.copy(copy, controller.state_dir / "ledger.db")
    controller.start()
    assert controller.status()["pauses"] == []
    controller.ctl("audit")


def test_a_start_on_a_full_disk_has_room_for_its_other_files(disk, start_on_disk):
    controller = start_on_disk(PRACTICE)
    token = controller.token_file.read_text()
    controller.stop()
    controller.token_file.unlink()
    disk.fill()
    controller.start()
    assert controller.token_file.read_text() == token


def test_the_reserve_is_a_tenth_at_most_and_the_alert_comes_before_it_is_needed(
        disk, start_on_disk, webhook):
    controller = start_on_disk(PRACTICE, webhook_url=webhook.url, alert_delay_seconds=0.02)
    wait_until(lambda: metric(controller, "ledger_bytes"), "the first measurement")
    state = disk.seen_from_here(controller.state_dir)
    files = [path.stat() for path in state.glob("ledger.db*")]
    held = sum(512 * each.st_blocks - each.st_size for each in files)
    assert disk.size / 40 < held <= disk.size / 10 - (state / "lock").stat().st_size
    assert metric(controller, "ledger_space_low") == 0
    disk.fill(leaving=disk.size * 15 // 100)
    assert "MiB free" in webhook.wait_for("ledger_space_low", "started")["text"]
    assert metric(controller, "ledger_space_low") == 1
    assert 0 < metric(controller, "ledger_disk_free_bytes") < disk.size / 5
    assert "free" in controller.status()["ledger"]["space_low"] in controller.ctl("status")
    disk.empty()
    webhook.wait_for("ledger_space_low", "ended")


def test_a_disk_that_stays_full_costs_local_rows_first_and_never_a_total(
        programs, disk, start_on_disk, pool, mine, tmp_path):
    def oldest():
        rigs.counts("hush")
        rigs.wait_for(lambda now: not now.unacknowledged, "the last rows")
        controller.ctl("audit")
        return [row["outcome"] for row in controller.shares() if int(row["sequence"]) <= 310]

    books = Books(programs, tmp_path / "state")
    books.alter("""
        INSERT INTO shares SELECT NULL, time, start, account, outcome, reason, credit, nonce, input,
            proof, lease_target, pool_target FROM shares, json_each('[%s]') WHERE sequence = 9;
        UPDATE totals SET shares = 301 WHERE outcome = 'invalid'""" % ",".join("0" * 300))
    shutil.copytree(books.state_dir, disk.seen_from_here(disk.folder / "state"))
    controller = start_on_disk(pool)
    before = sent(controller)
    with disk.kept_full():
        rigs = mine(controller, rigs=6)
        wait_until(lambda: metric(controller, "ledger_given_up_total") > 0, "local rows to go")
        assert Counter(oldest()) == {"accepted": 4, "rejected": 1, "unanswered": 1}
        rigs.counts("mine")
        wait_until(lambda: metric(controller, "ledger_given_up_total") > 700, "pool shares to go")
        assert oldest() == []
        controller.kill()
    wait_until(lambda: not pool.miners, "the pool to read the last shares")
    assert sent(controller) - before >= len(pool.accepted())
    assert totals(controller)["rig1"]["invalid"] == 301
    disk.fill()
    controller.start()
    assert "given up" in controller.log and BEHIND not in controller.log


def test_the_size_limit_costs_the_oldest_shares_and_says_so(farm, pool, mine):
    limit = 0.0003
    controller = farm.controller(pool, max_ledger_gib=limit, **NO_RAMP)
    rigs = mine(controller, rigs=8)
    wait_until(lambda: metric(controller, "ledger_given_up_total") >= 500, "shares to go")
    rigs.counts("hush")
    wait_until(lambda: metric(controller, "ledger_bytes") <= limit * 2**30, "the ledger to fit")
    farm.stop()
    assert "max_ledger_gib" in controller.log and "given up" in controller.log
    assert sent(controller) >= len(pool.accepted()) > len(controller.shares())
    assert min(int(row["sequence"]) for row in controller.shares()) > 1
    controller.ctl("audit")


@pytest.mark.parametrize("size", [2**63, 2**64 - MIB])
def test_a_disk_that_calls_itself_endless_is_not_taken_for_full(
        programs, free_port, tmp_path, size):
    """Elastic file systems give such sizes."""
    with closing(SmallDisk(programs, tmp_path / "disk", size)) as endless:
        controller = start_on(endless, Farm(endless, free_port, tmp_path), PRACTICE)
        wait_until(lambda: metric(controller, "ledger_bytes"), "the first measurement")
        assert controller.status()["ledger"]["space_low"] is None
        controller.stop()


def test_on_a_slow_disk_shares_wait_for_their_rows(farm, pool, mine, slow):
    controller = farm.controller(pool, started=False, **NO_RAMP)
    controller.start(env=slow.env)
    mine(controller)
    pool.wait_for_accepted(5)
    slow.take(0.6)
    pool.wait_for_accepted(100)
    controller.kill()
    wait_until(lambda: not pool.miners, "the pool to read the last shares")
    assert {row["input"] for row in controller.shares()} >= {
        share.header.hex() for share in pool.shares}
    assert BEHIND not in controller.log


def test_a_clean_stop_waits_for_its_rows(farm, pool, mine):
    controller = farm.controller(pool, **NO_RAMP)
    rigs = mine(controller)
    pool.wait_for_accepted(5)
    with controller.ledger_locked():
        controller.wait_for_log(BEHIND)
        pool.wait_for_accepted(5)
        rigs.counts("hush")
        controller.process.send_signal(signal.SIGTERM)
        wait_until(lambda: controller.log.count("the stop waits") >= 3
                   or controller.process.returncode is not None, "three tries")
    assert controller.process.wait() == 0
    assert_sound(farm, pool)
    controller.start()
    assert gaps(controller) == []


@pytest.mark.skipif(not FAKETIME, reason="libfaketime is not installed")
def test_a_stop_gives_up_a_dead_disk_after_a_minute_and_leaves_a_gap(programs, farm, tmp_path):
    clock = tmp_path / "clock"
    clock.write_text("+0")
    controller = farm.controller(PRACTICE, started=False)
    controller.start(env={
        "LD_PRELOAD": FAKETIME, "FAKETIME_TIMESTAMP_FILE": clock, "FAKETIME_NO_CACHE": 1,
        "FAKETIME_DONT_FAKE_MONOTONIC": 0, "FAKETIME_FORCE_MONOTONIC_FIX": 0, "NO_FAKE_STAT": 1,
        "ASAN_OPTIONS": programs.env["ASAN_OPTIONS"] + ":verify_asan_link_order=0"})
    with controller.ledger_locked():
        controller.ctl("pause")
        controller.process.send_signal(signal.SIGTERM)
        controller.wait_for_log("the stop waits")
        clock.with_suffix(".new").write_text("+60")
        clock.with_suffix(".new").replace(clock)
        assert controller.process.wait() == 1
    assert "the ledger is incomplete" in controller.log
    controller.start()
    assert gaps(controller) == ["disk"]


@pytest.mark.parametrize("fault, cause", [("locked", "disk"), ("hung", "crash")])
def test_shares_pass_a_disk_that_takes_no_write_and_a_crash_then_leaves_a_gap(
        farm, pool, mine, slow, fault, cause):
    controller = farm.controller(pool, started=False, **NO_RAMP)
    controller.start(env=slow.env)
    rigs = mine(controller)
    wait_until(lambda: json.loads(controller.ctl("losses", "--format", "json")), "GPU time")
    with ExitStack() as faulty:
        if fault == "locked":
            faulty.enter_context(controller.ledger_locked())
        else:
            slow.take(1000)
        controller.wait_for_log(BEHIND)
        pool.wait_for_accepted(20)
        rigs.counts("hush")
        controller.kill()
    assert sent(controller) < len(pool.accepted())
    controller.start()
    wait_until(lambda: json.loads(controller.ctl("losses", "--format", "json"))[0]["unknown_ms"]
               != "0", "the gap to show")
    assert "unknown" in controller.ctl("audit", status=int(cause == "disk"))
    assert gaps(controller) == [cause]


def flood(rig, count):
    """Solutions of a lease that was never given."""
    lease = rig.next_lease()
    for _ in range(count // 250):
        goal = len(set(rig.acks)) + 250
        for _ in range(250):
            rig.send(solution={**rig.solution(lease, 0, []), "lease": 10**9})
        wait_until(lambda: len(set(rig.acks)) >= goal, "the acknowledgements")


def test_worthless_solutions_are_sampled_and_counted(farm, pool, mine, mock_agents):
    controller = farm.controller(pool, **NO_RAMP)
    rigs = mine(controller)
    hostile = mock_agents(controller, "hostile", algorithm=pool.algorithm.name)
    flood(hostile, 2000)
    with controller.ledger_locked():
        controller.wait_for_log(BEHIND)
        before = controller.status()
        flood(hostile, 3000)
        after = controller.status()
    honest = sum(after["shares"].values()) - sum(before["shares"].values()) - 3000
    assert after["ledger"]["waiting"] - before["ledger"]["waiting"] < 2 * honest + 500
    wait_until(lambda: totals(controller)["hostile"]["invalid"] == 5000, "the count")
    flood(hostile, 250)
    rigs.counts("hush")
    farm.stop()
    assert totals(controller)["hostile"]["invalid"] == 5250
    rows = controller.shares()
    worthless = [row for row in rows if row["rig"] == "hostile"]
    assert len(worthless) < 100 and sum(row["count"] for row in worthless) == 5250
    since = json.loads(controller.ctl("report", "--from", rows[0]["time"], "--format", "json"))
    assert sum(row["invalid"] for row in since) == 5250
    assert_records_agree([row for row in rows if row not in worthless], [pool])
    controller.ctl("audit")


def test_only_its_owner_can_read_the_ledger(programs, farm, tmp_path):
    def modes(folder):
        return {path.name: stat.S_IMODE(path.stat().st_mode) for path in folder.glob("ledger.db*")}

    private = dict.fromkeys(["ledger.db", "ledger.db-wal", "ledger.db-shm"], 0o600)
    usual = os.umask(0o022)
    try:
        new = farm.controller(PRACTICE)
        old = farm.controller(PRACTICE, started=False)
        books = Books(programs, old.state_dir)
        books.run("report")
        assert set(modes(old.state_dir).values()) == {0o644} and len(modes(old.state_dir)) == 3
        old.start()
        old.ctl("backup", tmp_path / "ledger.db")
    finally:
        os.umask(usual)
    assert modes(new.state_dir) == modes(old.state_dir) == private
    assert modes(tmp_path) == {"ledger.db": 0o600}
