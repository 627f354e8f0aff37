"""A controller whose clock is wrong for a while, by libfaketime. Only that while may suffer."""

import itertools
import json
import time
from pathlib import Path

import pytest

from harness import wait_until
from harness.books import Books

FAKETIME = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
pytestmark = pytest.mark.skipif(not FAKETIME, reason="libfaketime is not installed")

PRACTICE = {"url": "practice://", "algorithm": "blake256-decred", "practice_block_seconds": 3600}
DAY = 86400000
INTERVAL = 300  # milliseconds for which a rig does one thing
AWAY = 1500  # a jump is placed to within a heartbeat, which is 1000


class Clock:
    def __init__(self, programs, path):
        self._path = path
        self.env = {
            "LD_PRELOAD": FAKETIME, "FAKETIME_TIMESTAMP_FILE": path, "FAKETIME_NO_CACHE": 1,
            "FAKETIME_DONT_FAKE_MONOTONIC": 1, "FAKETIME_FORCE_MONOTONIC_FIX": 0, "NO_FAKE_STAT": 1,
            "ASAN_OPTIONS": programs.env["ASAN_OPTIONS"] + ":verify_asan_link_order=0"}
        self.set("+0")

    def set(self, offset):
        self._path.with_suffix(".new").write_text(offset)
        self._path.with_suffix(".new").replace(self._path)


@pytest.fixture
def clock(programs, tmp_path):
    return Clock(programs, tmp_path / "clock")


def now():
    return time.time() * 1000


def work(controller, rig):
    """Mines for an interval at least, and returns when the controller knows."""
    for pause in INTERVAL, 0:
        rig.next_lease()
        rig.claim(controller, int(controller.device(rig.name)["totals"]["work"]) + 1)
        time.sleep(pause / 1000)


def go_away(controller, rig):
    rig.close()
    time.sleep(AWAY / 1000)
    rig.connect(controller)
    rig.join()


def jump(controller, clock, offset):
    logged = controller.log.count("the clock has jumped")
    clock.set(offset)
    wait_until(lambda: controller.log.count("the clock has jumped") > logged, "the jump's log line")


def spent(controller, *period):
    (row,) = json.loads(controller.ctl("losses", "--format", "json", *period))
    return int(row["total_ms"]), int(row["offline_ms"])


@pytest.mark.parametrize("offset, mended_by", [
    ("+40d", "a jump"), ("-40d", "a jump"), ("+3d", "a restart"), ("-3d", "a restart")])
def test_a_jump_makes_no_time_and_erases_none(farm, mock_agents, clock, offset, mended_by):
    controller = farm.controller(PRACTICE, started=False)
    controller.start(env=clock.env)
    began = now()
    rig = mock_agents(controller, algorithm="blake256-decred")
    work(controller, rig)
    go_away(controller, rig)
    work(controller, rig)
    jump(controller, clock, offset)
    assert ("ahead" if offset[0] == "+" else "back") in controller.log.split("has jumped")[1][:40]
    work(controller, rig)
    if mended_by == "a jump":
        jump(controller, clock, "+0")
    else:
        controller.stop()
        assert spent(controller)[0] < DAY / 24
        controller.start()
        rig.connect(controller)
        rig.join()
    work(controller, rig)
    controller.stop()

    total, offline = spent(controller)
    assert total - offline >= 4 * INTERVAL and offline >= AWAY - 1000
    # A restart hides that the time went to another date, so it is also offline at its own.
    assert total <= now() - began + (offline if mended_by == "a restart" else 1000)
    assert offline <= now() - began - 3 * INTERVAL
    controller.ctl("audit")


def test_a_controller_that_starts_in_the_past_books_no_downtime_until_its_clock_is_set(
        farm, mock_agents, clock):
    controller = farm.controller(PRACTICE, started=False)
    clock.set("-3d")
    controller.start(env=clock.env)
    began = now()
    rig = mock_agents(controller, algorithm="blake256-decred")
    work(controller, rig)
    jump(controller, clock, "+0")
    work(controller, rig)
    controller.stop()
    assert 2 * INTERVAL <= spent(controller)[0] <= now() - began
    controller.ctl("audit")


def test_minutes_that_come_twice_are_booked_once(farm, mock_agents, clock):
    controller = farm.controller(PRACTICE, started=False)
    controller.start(env=clock.env)
    began = now()
    rig = mock_agents(controller, algorithm="blake256-decred")
    for _ in range(4):
        work(controller, rig)
    jump(controller, clock, "-1")
    for _ in range(4):
        work(controller, rig)
    controller.stop()
    assert 8 * INTERVAL - 1000 <= spent(controller)[0] <= now() - began - 1000
    controller.ctl("audit")


def test_shares_that_were_dated_back_are_not_pruned_as_old(programs, farm, mock_agents, clock):
    """The sample's two days of shares are newer than the wrong date, and the older is due."""
    controller = farm.controller(PRACTICE, started=False, keep_shares_days=1)
    books = Books(programs, controller.state_dir, 6)
    books.add_pruned_day(1769990400000)
    clock.set("@2025-12-22 12:00:00")
    controller.start(env=clock.env)
    rig = mock_agents(controller, algorithm="blake256-decred")
    lease = rig.next_lease()
    rig.report(rig.solution(lease, lease.first, []))
    controller.stop()

    controller.start()
    wait_until(lambda: not books.shares("--from", "2026-01-31", "--to", "2026-02-01"), "pruning")
    controller.stop()
    assert len(books.shares("--to", "2026-01-01")) == 1
    books.run("audit")


@pytest.mark.parametrize("offset, prunings", [
    ("+1d", ["reload"]), ("+40d", ["reload", "reload"]), ("+40d", ["start"])])
def test_a_clock_that_is_ahead_prunes_nothing(programs, farm, mock_agents, clock, offset, prunings):
    """Today would become one of the two earlier days that are kept."""
    def find_two():
        """The ledger prunes between them, if not before."""
        for _ in range(2):
            rig.report(rig.solution(lease, lease.first + next(nonces), []))

    nonces = itertools.count()
    controller = farm.controller(PRACTICE, started=False, keep_shares_days=2)
    books = Books(programs, controller.state_dir, 6)
    before = books.shares()
    controller.start(env=clock.env)
    rig = mock_agents(controller, algorithm="blake256-decred")
    lease = rig.next_lease()
    find_two()
    clock.set(offset)
    for cause in prunings:
        if cause == "reload":
            controller.ctl("reload")
        else:
            controller.stop()
            controller.start(env=clock.env)
            rig.connect(controller)
            rig.join()
        find_two()
    controller.stop()
    assert books.shares("--to", "2026-02-02") == before
