"""Owners' pools, fees and statements, and a connection for each rig. The fee's long runs are in
tests/unit/controller/test_fee.c."""

import csv
import json
from datetime import datetime, timedelta, timezone

import pytest

from harness import wait_until
from harness.books import Books
from harness.hash_pools import BitcoinPool
from harness.invariants import assert_disjoint
from harness.mock_agent import read_token

ALGORITHM = "blake256-decred"


def practice(name):
    """Every hash is a share there."""
    return {"name": name, "url": "practice://", "algorithm": ALGORITHM,
            "practice_block_seconds": 3600}


def join_as(mock_agents, controller, name, owner, algorithm=ALGORITHM):
    token = controller.folder / f"{name}-token"
    token.write_text(controller.ctl("token", "create", "--owner", owner))
    rig = mock_agents(controller, name, joined=False, algorithm=algorithm)
    rig.ticket = read_token(token)[1]
    rig.join()
    return rig


def slow_down(controller, rig):
    """A slow GPU gets leases of 16 hashes, each of which is a solution."""
    rig.next_lease()
    rig.rate = 0.01
    rig.beat()
    wait_until(lambda: controller.device(rig.name)["rate_claimed"], "its rate")
    wait_until(lambda: rig.want() or rig.leases[-1].last - rig.leases[-1].first < 16, "less work")


def mine(rig, count):
    """Reports so many solutions of the newest lease. The Want after each brings any new work."""
    lease = nonce = None
    for _ in range(count):
        if lease and nonce > lease.last:
            wait_until(lambda: rig.leases[-1] != lease or rig.want(), "the next lease")
        if rig.leases[-1] != lease:
            lease = rig.leases[-1]
            nonce = lease.first
        rig.report(rig.solution(lease, nonce, []))
        rig.send(want={"needs": [{"device": lease.device}]})
        nonce += 1


def statement(controller, owner):
    tomorrow = datetime.now(timezone.utc) + timedelta(days=2)
    return json.loads(controller.ctl("statement", "--owner", owner, "--from", "2020-01-01", "--to",
                                     f"{tomorrow:%Y-%m-%d}", "--format", "json"))


def test_row_28_the_fee_is_mined_for_the_farm_and_the_statement_shows_both_parts(farm, mock_agents):
    controller = farm.controller(practice("main"), started=False, owners=[
        {"name": "ann", "fee_percent": 10, "pools": [practice("main")]}])
    controller.start(log_level="info")
    rig = join_as(mock_agents, controller, "rig1", "ann")
    slow_down(controller, rig)
    mine(rig, 200)
    controller.stop()

    month = statement(controller, "ann")
    (work,) = month["work"]
    parts = {row["part"]: row for row in month["shares"]}
    assert {part: row["pool"] for part, row in parts.items()} == {
        "owner": "ann/main", "fee": "main (fee)"}
    assert int(work["work"]) == 200 == int(work["owner_work"]) + int(work["fee_work"])
    assert work["fee_work"] == parts["fee"]["work"] and work["farm_work"] == "0"
    assert 20 - 6 <= int(work["fee_work"]) <= 20  # it is always a few solutions in arrears
    assert work["fee_percent"] == int(work["fee_work"]) / 2
    controller.ctl("audit")


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_fee_debt_outlasts_a_restart(programs, farm, pools, mock_agents, end):
    """It grows while the farm's pool is down, and is paid at the next start."""
    down = {"name": "main", "url": pools(BitcoinPool, started=False).config()["url"],
            "algorithm": ALGORITHM, "user": "host"}
    controller = farm.controller(down, started=False, owners=[
        {"name": "ann", "fee_percent": 25, "pools": [practice("main")]}])
    controller.start(log_level="info")
    rig = join_as(mock_agents, controller, "rig1", "ann")
    slow_down(controller, rig)
    mine(rig, 90)
    if end == "kill":
        books = Books(programs, controller.state_dir, None)
        wait_until(lambda: books.ask("SELECT 1 FROM fee_debts WHERE owed > 29.9"), "a round")
    getattr(controller, end)()

    controller.config["pools"] = [practice("main")]
    controller.start(log_level="info")
    rig.connect(controller)
    rig.join()
    slow_down(controller, rig)
    mine(rig, 110)
    controller.stop()
    (work,) = statement(controller, "ann")["work"]
    assert work["work"] == "200" and 50 - 7 <= int(work["fee_work"]) <= 50


def test_an_owners_rig_idles_without_its_pools_or_an_entry(farm, pools, mock_agents, wire):
    main, anns = pools(), pools()
    controller = farm.controller(main, owners=[{"name": "ann", "pools": [anns.config()]}])
    wait_until(lambda: all(pool["healthy"] for pool in controller.status()["pools"]), "both pools")
    ann, bob = (join_as(mock_agents, controller, name, name, "cuckatoo15")
                for name in ["ann", "bob"])
    assert ann.pre_pow(ann.next_lease()) == anns.jobs[-1].header and not bob.welcome.has_work
    bob.state = wire.IDLE
    bob.want()
    wait_until(lambda: "has no entry" in controller.device("bob")["reason"], "the reason")

    controller.config["owners"].append({"name": "bob", "pools": "farm"})
    controller.write_config()
    controller.ctl("reload")
    assert bob.pre_pow(bob.next_lease()) == main.jobs[-1].header
    assert len(main.logins) == len(anns.logins) == 1

    ann.state = wire.IDLE
    anns.kill()
    wait_until(lambda: "its owner's pools" in controller.device("ann")["reason"], "it to idle")
    assert 'rookery_pool_healthy{pool="ann/main"} 0' in controller.get("/metrics")[1].decode()


def test_a_customers_rig_mines_for_the_farm_only_when_the_file_says_so(programs, farm, pools):
    def check():
        return programs.run("rookery-controller", "--config", controller.write_config(),
                            "--check").stdout

    pool = pools()
    controller = farm.controller(pool, started=False)
    assert "a customer's token would idle" in check()
    controller.start()
    token = controller.folder / "token"
    token.write_text(controller.ctl("token", "create", "--owner", "ann"))
    farm.agent(controller, token_file=token)
    wait_until(lambda: controller.leases() or '"pools": "farm"' in controller.ctl("status"), "why")
    assert not controller.leases()
    controller.stop()
    assert 'Owner ann has no entry in "owners", so 1 rig would idle' in check()

    controller.config["owners"] = [{"name": "ann", "pools": "farm"}]
    assert "idle" not in check()
    controller.start()
    pool.wait_for_accepted(1)


def test_the_operator_gives_a_rig_to_another_owner_and_its_past_stays(farm, mock_agents):
    controller = farm.controller(practice("main"), owners=[
        {"name": name, "pools": [practice("main")]} for name in ["ann", "bob"]])
    rig = join_as(mock_agents, controller, "rig1", "ann")
    slow_down(controller, rig)
    mine(rig, 3)
    late = rig.solution(rig.leases[-1], rig.leases[-1].last, [])
    controller.ctl("rig", "rename", "rig1", "b-1")
    controller.ctl("pause", "--rig", "b-1", "--now")
    assert "NAME --farm" in controller.refusal("rig", "own", "b-1", "", status=2)
    assert "no rig is named" in controller.refusal("rig", "own", "rig1", "bob")
    assert "now belongs to bob" in controller.ctl("rig", "own", "b-1", "bob")
    rig.join()
    rig.report(late)
    controller.stop()

    controller.start()
    rig.connect(controller)
    rig.join()
    assert rig.welcome.pauses
    controller.ctl("resume", "--rig", "b-1")
    wait_until(lambda: rig.want() or controller.device("b-1")["pool"] == "bob/main", "bob's pool")
    assert [(row["owner"], row["outcome"]) for row in controller.shares()] == [
        *[("ann", "accepted")] * 3, ("bob", "stale")]
    assert "It idles" in controller.ctl("rig", "own", "b-1", "Ann")
    assert "belongs to the farm" in controller.ctl("rig", "own", "b-1", "--farm")


def test_each_rig_is_a_worker_and_its_shares_leave_on_its_own_connection(farm, pools, mock_agents):
    pool = pools(BitcoinPool, difficulty=1)
    controller = farm.controller(pool.config(user="wallet.{rig}", max_connections=3))
    submitted, submit = [], pool.on_mining_submit
    pool.on_mining_submit = lambda miner, user, *share: (
        submitted.append((miner.login["user"], user)) or submit(miner, user, *share))
    rigs = []
    for name in ["a.example", "b", "c"]:
        rig = mock_agents(controller, name, algorithm="tribus")
        rigs.append(rig)
        slow_down(controller, rig)
        wait_until(lambda: controller.log.count("has work for") == min(len(rigs) + 1, 3), "a job")
        rig.next_lease()  # which may have been issued before that
        rig.next_lease()
        mine(rig, 1)
        wait_until(lambda: len(pool.accepted()) == len(rigs), "its share")
    assert submitted == [(f"wallet.{name}",) * 2 for name in ["a_example", "b", "farm"]]
    assert (controller.pool()["connections"], controller.pool()["rig_connections"]) == (3, 2)
    assert "max_connections is reached, so c " in controller.log
    assert_disjoint(controller.leases())


@pytest.fixture
def books(programs, tmp_path):
    """Ann's rigs have mined for her pool, the fee and the farm."""
    books = Books(programs, tmp_path / "state", sample=6)
    books.alter("""
        UPDATE rigs SET owner = 'ann', name = '=1+1' WHERE id = 1;
        UPDATE accounts SET owner = 'ann';
        UPDATE accounts SET pool = 'ann/main' WHERE id IN (1, 4);
        UPDATE accounts SET pool = 'main (fee)' WHERE id = 3;""")
    return books


def test_a_statement_agrees_with_the_reports_in_each_format(books):
    def ask(*options):
        return books.run("statement", "--owner", "ann", "--month", "2026-01", *options).stdout

    month = json.loads(ask("--format", "json"))
    assert month["work"] == [{
        "algorithm": "cuckatoo15", "work": "252", "owner_work": "126", "fee_work": "42",
        "farm_work": "84", "fee_percent": 25}]
    assert [{key: row[key] for key in row if key != "part"} for row in month["shares"]] == (
        books.report("--by", "pool", "--owner", "ann", "--month", "2026-01"))
    (lost,) = books.losses("--owner", "ann", "--month", "2026-01")
    causes = ["offline_ms", "paused_ms", "failed_ms", "hung_ms", "starting_ms", "no_work_ms"]
    time = month["time"]
    assert all(time[key] == lost[key] != "0" for key in [*causes, "total_ms"])
    assert int(time["uptime_ms"]) == 1410000 == int(time["total_ms"]) - sum(
        int(time[key]) for key in causes)
    assert (time["kwh"], time["metered_ms"]) == (0.06, "1350000")
    assert month["rigs"] == [{"rig": "=1+1", **time}]

    rows = list(csv.DictReader(ask("--format", "csv").splitlines()))
    figures = {(row["section"], row["part"] or row["rig"], row["figure"]): row["value"]
               for row in rows}
    assert figures["shares", "fee", "rejected"] == "1"
    assert figures["rigs", "'=1+1", "kwh"] == "0.060"
    assert figures["work", "", "fee_percent"] == "25.000"
    assert all(text in ask() for text in ["main (fee)", "ann/main", "25.000", "0.060"])

    berlin = json.loads(ask("--format", "json", "--zone", "Europe/Berlin"))
    assert berlin["to"].startswith("2026-01-31T23:00") and berlin["work"][0]["farm_work"] == "42"


def test_a_statement_without_a_meter_a_month_or_an_owner_says_so(books):
    def ask(owner, *options, status=0):
        return books.run("statement", "--owner", owner, *options, status=status)

    february = json.loads(ask("ann", "--month", "2026-02", "--format", "json").stdout)
    assert february["time"]["kwh"] is None
    assert "Nothing was mined" in ask("ann", "--month", "2025-01").stdout
    assert "give --month" in ask("ann", status=2).stderr
    assert "--owner is empty" in ask("", "--month", "2026-01", status=2).stderr


@pytest.mark.parametrize("command, cause", [
    *(([*words, "--owner", "Ann", "--month", "2026-01"], 'the ledger has no owner "Ann"')
      for words in (["statement"], ["report"], ["report", "--energy"], ["shares"], ["losses"])),
    (["losses", "--rig", "rig9"], 'the ledger has no rig "rig9"'),
    (["report", "--from", "2026-01-30 10:01"], "the single shares around")])
def test_a_question_that_has_no_answer_is_not_blamed_on_the_ledger(books, command, cause):
    refused = books.run(*command, status=1)
    assert refused.stderr.startswith(f"rookeryctl: {cause}") and not refused.stdout
