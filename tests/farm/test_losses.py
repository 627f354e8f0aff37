"""Where the work went: rookeryctl losses and its route."""

import csv
import io
import json
import time
from contextlib import closing, contextmanager

import pytest

from harness import ROOT, wait_until
from harness.books import Books
from harness.crowd import Rigs
from harness.invariants import assert_records_agree
from harness.mock_agent import cycles, solve

PRACTICE = {"url": "practice://", "algorithm": "cuckatoo15"}
MINUTE, DAY = 60000, 86400000
INTERVAL = 200  # milliseconds that a mock rig stays in a state
MINING = ("unproved", "invalid", "stale", "rejected", "unanswered", "unjudged", "accepted")


def parts(row):
    """Those above zero, which must add up to the whole."""
    values = {key[:-3]: int(value) for key, value in row.items() if key.endswith("_ms")}
    assert values.pop("total") == sum(values.values()) and min(values.values()) >= 0
    return {name: value for name, value in values.items() if value}


def by_rig(controller):
    rows = json.loads(controller.ctl("losses", "--by", "rig", "--format", "json"))
    return {row["rig"]: parts(row) for row in rows}


def now():
    return time.time() * 1000


@pytest.fixture
def books(programs, tmp_path):
    return Books(programs, tmp_path / "state", 6)


def test_each_fault_of_a_farm_shows_as_its_own_part(programs, farm, pools, mock_agents, wire):
    pool = pools()
    controller = farm.controller(pool)
    began = now()
    rig, sick, away = (mock_agents(controller, name) for name in ("finder", "sick", "away"))
    solutions = []
    while len(solutions) < 5:
        lease = rig.next_lease()
        solutions += [rig.solution(lease, *cycle)
                      for cycle in cycles(programs, rig.pre_pow(lease), lease.first, 150)]
    # Early, since dead work may be taken from the mining that follows it.
    rig.claim(controller, 0, dead_work_ms=INTERVAL)
    joined = now()

    @contextmanager
    def sending(outcome, count):
        """Meanwhile that many solutions are sent, and afterwards they have that outcome."""
        for _ in range(count):
            rig.report(solutions.pop())
        yield
        controller.wait_for_count("shares", outcome, count)

    def hold(state, name):
        sick.state = state
        sick.beat()
        wait_until(lambda: controller.device("sick")["state"] == name, name)
        time.sleep(INTERVAL / 1000)

    with sending("accepted", 2):
        hold(wire.STARTING, "starting")
    pool.hashed = lambda header, nonce: b"another coin's input"
    with sending("rejected", 1):
        hold(wire.FAILED, "failed")
    rig.report(rig.solution(lease, lease.first, list(range(42))))
    pool.answers_shares = False
    with sending("unanswered", 1):
        hold(wire.IDLE, "idle")
        hold(wire.FAILED, "failed")
        wait_until(lambda: len(pool.shares) == 4, "the share that gets no answer")
        pool.kill()
    with sending("stale", 1):
        rig.claim(controller, 12 * 42, dead_work_ms=INTERVAL)
        away.beat()
        hold(wire.IDLE, "idle")
    for each in (rig, sick, away):
        each.close()
    controller.stop()
    ended = now()

    assert_records_agree([row for row in controller.shares() if row["outcome"] != "invalid"],
                         [pool], unanswered=True)
    spent = by_rig(controller)
    assert all(4 * INTERVAL <= sum(each.values()) <= ended - began for each in spent.values())
    assert min(spent["sick"][state] for state in ("starting", "failed", "no_work")) >= INTERVAL - 1
    assert spent["away"]["elsewhere"] >= 4 * INTERVAL and not set(spent["away"]) & set(MINING)
    assert spent["finder"]["dead_jobs"] == INTERVAL
    mining = sum(spent["finder"].get(part, 0) for part in MINING)
    twelfths = {"accepted": 2, "rejected": 1, "invalid": 1, "unanswered": 1, "stale": 1,
                "unproved": 6}
    for part, share in twelfths.items():
        assert spent["finder"][part] == pytest.approx(mining * share / 12, abs=1), part

    # The rigs stay away from the next start, which books its first round and is killed.
    time.sleep(2 + INTERVAL / 1000)
    controller.start()
    wait_until(lambda: by_rig(controller)["sick"].get("offline", 0) >= INTERVAL, "a round")
    controller.kill()
    for name, later in by_rig(controller).items():
        assert ended - joined <= sum(later.values()) <= now() - began
        assert {**later, "offline": 0} == {**spent[name], "offline": 0}


def test_a_rig_that_finds_just_before_a_crash_is_not_left_out(programs, farm, mock_agents):
    controller = farm.controller(PRACTICE)
    began = now()
    rig = mock_agents(controller)
    lease = rig.next_lease()
    rig.report(rig.solution(lease, *solve(programs, rig.pre_pow(lease), lease.first)))
    controller.kill()
    rig.close()

    def offline():
        controller.start()
        controller.stop()
        spent = by_rig(controller).get("mock", {})
        return "offline" in spent and spent

    assert sum(wait_until(offline, "the rig to be missed").values()) <= now() - began


def test_a_round_of_several_steps_leaves_out_no_gpu(farm, wire):
    controller = farm.controller(PRACTICE)
    with closing(Rigs(wire, controller, 15, gpus=40)) as crowd:
        crowd.join()
        crowd.beat()
        time.sleep(0.01)
        crowd.beat()
    controller.stop()
    rows = json.loads(controller.ctl("losses", "--by", "gpu", "--format", "json"))
    assert sum("no_work" in parts(row) for row in rows) == 600


def test_a_period_has_exactly_the_time_that_its_gpus_were_in_the_farm(books):
    day = ("--from", "2026-01-31", "--to", "2026-02-01")
    rest_of_day = (14 * 60 + 15) * MINUTE
    assert [(row["rig"], row["gpu"], parts(row)) for row in books.losses("--by", "gpu", *day)] == [
        ("rig1", "0000:01:00.0", {"offline": rest_of_day, "starting": 60000, "no_work": 10000,
                                  "paused": 20000, "dead_jobs": 10000, "unproved": 400000,
                                  "accepted": 400000}),
        ("rig1", "0000:02:00.0", {"offline": rest_of_day, "failed": 200000, "hung": 100000,
                                  "rejected": 600000})]
    widened = books.losses("--by=owner", "--from=2026-02-01 00:01", "--to=2026-02-01 00:02")
    assert [(row["owner"], parts(row)) for row in widened] == [
        ("", {"offline": 15 * MINUTE, "invalid": 15 * MINUTE}),
        ("ann", {"elsewhere": 450000, "unanswered": 450000})]
    assert books.losses("--month", "2026-02", "--zone", "America/New_York") == []
    for by in ("farm", "rig", "gpu", "owner"):
        assert sum(sum(parts(row).values()) for row in books.losses("--by", by)) == (
            2 * rest_of_day + 5 * 15 * MINUTE)
    assert books.losses("--rig", "rig2") == books.losses("--owner", "ann") != books.losses()


def test_a_gpu_that_stays_away_is_offline_for_a_week_and_then_retired(books):
    books.alter(f"UPDATE counted SET until = until + 30 * {DAY}")
    assert parts(books.losses("--rig", "rig2")[0])["offline"] == 7 * DAY


def test_the_formats_agree_and_keep_names_as_text(books):
    books.ask("UPDATE rigs SET name = ? WHERE id = 2", '=1+1,"\n\x1b[2J')
    rows = books.losses("--by", "rig")
    assert list(csv.DictReader(io.StringIO(books.run(
        "losses", "--by", "rig", "--format", "csv").stdout))) == [
        {**rows[0], "rig": '\'=1+1,"\\x0a\\x1b[2J'}, rows[1]]
    table = books.run("losses", "--by", "rig", "--owner", "ann", "--month", "2026-02").stdout
    assert table.split() == [
        "RIG", "GPU_HOURS", "ELSEWHERE", "UNANSWERED", "ACCEPTED",
        '=1+1,"\\x0a\\x1b[2J', "0.25", "50.0%", "50.0%", "-"]
    manual = (ROOT / "docs" / "accounting.md").read_text()
    assert [key for key in rows[0] if f"`{key.removesuffix('_ms')}`" not in manual] == []


def test_wrong_usage_and_damage_are_named(books):
    assert "farm, rig, gpu or owner" in books.run("losses", "--by", "pool", status=2).stderr
    assert 'no rig "rig9"' in books.run("losses", "--rig", "rig9", status=1).stderr
    books.alter("UPDATE gpu_time SET stint = 9 WHERE stint = 3")
    refused = books.run("losses", status=1)
    assert "stint 9 is damaged" in refused.stderr and not refused.stdout


def test_the_route_gives_what_the_command_prints(programs, farm):
    controller = farm.controller(PRACTICE, started=False)
    books = Books(programs, controller.state_dir, 6)
    controller.start()
    period = {"by": "gpu", "from": "2026-01-31", "to": "2026-02-01", "zone": "-01:00"}
    query = "&".join(f"{name}={value}" for name, value in period.items())
    wait_until(lambda: books.losses("--from", "2026-02-01 01:00"), "the first round")
    for form in ("json", "csv", "table"):
        printed = controller.ctl("losses", f"--format={form}",
                                 *(f"--{name}={value}" for name, value in period.items()))
        assert controller.get(f"/api/v1/losses?{query}&format={form}") == (200, printed.encode())
    for wrong, status, cause in (
            ("by=%1B", 400, b'"\\x1b"'), ("from=01/02/2026", 400, b"--from"),
            ("zone=Europe/Berlin", 400, b"an offset"), ("to=today+local", 400, b"an offset"),
            ("rig=rig9", 404, b"no such rig"), ("owner=bob", 404, b"or owner")):
        code, body = controller.get(f"/api/v1/losses?{wrong}")
        assert code == status and cause in body


def test_the_rates_of_the_last_day_are_each_quarter_hours_work_over_its_time(programs, farm):
    controller = farm.controller(PRACTICE, started=False)
    books = Books(programs, controller.state_dir, 6)
    books.alter("UPDATE rigs SET forgotten = 1")  # so that the controller books no more time
    controller.start()
    history = json.loads(controller.get("/api/v1/rates")[1])
    assert len(history["steps"]) == 59 and history["steps"][0] == {
        "from": "2026-01-31T09:30:00.000Z", "to": "2026-01-31T09:45:00.000Z"}
    (series,) = history["algorithms"]
    assert (series["algorithm"], series["unit"]) == ("cuckatoo15", "graphs")
    assert [round(900 * rate) for rate in series["rate_claimed"]] == [210, *[0] * 57, 63]
    assert [round(900 * rate) for rate in series["rate_verified"]] == [126, *[0] * 55, 42, 0, 42]
    days = json.loads(controller.get("/api/v1/rates?step=day")[1])
    assert days["algorithms"][0]["rate_verified"] == pytest.approx([168 / 52200, 42 / 900])
    assert controller.get("/api/v1/rates?step=week")[0] == 400
