"""A forgotten rig, and a later one of its name. test_fleet.py has the command itself."""

import json

from harness import wait_until
from harness.books import Books

PRACTICE = {"url": "practice://", "algorithm": "cuckatoo15"}
EARLIER = "rig2 (forgotten 0100000000000000)"


def test_every_report_keeps_them_apart_in_an_old_ledger_and_after_its_upgrade(programs, farm):
    controller = farm.controller(PRACTICE, started=False, keep_shares_days=1000)
    books = Books(programs, controller.state_dir, 6)
    books.alter("""UPDATE rigs SET name = 'rig2', owner = 'ann', forgotten = 1 WHERE id = 1;
                   UPDATE gpu_time SET metered = 1, energy = 1 WHERE stint = 3""")
    period = ("--from", "2026-01-01", "--to", "2026-02-02")

    def check():
        statement = books.run("statement", "--owner", "ann", *period, "--format", "json").stdout
        for rows in (books.report("--by", "rig"), books.report("--by", "gpu", "--energy"),
                     books.losses("--by", "rig"), books.shares(), json.loads(statement)["rigs"]):
            assert {row["rig"] for row in rows} == {"rig2", EARLIER}
        assert books.losses("--rig", EARLIER, *period) != books.losses("--rig", "rig2", *period)

    check()
    controller.start()
    controller.stop()
    check()


def test_a_rig_that_changes_hands_and_then_its_disk_is_still_one(farm, mock_agents):
    controller = farm.controller(PRACTICE, owners=[{"name": "ann", "pools": "farm"}])

    def book_a_solution(rig):
        rig.join()
        lease = rig.next_lease()
        rig.report(rig.solution(lease, lease.first, [1]))

    book_a_solution(mock_agents(controller, joined=False))
    controller.ctl("rig", "own", "mock", "ann")
    new = mock_agents(controller, joined=False)
    new.hello()
    wait_until(lambda: new.refusals, "its refusal")
    controller.ctl("rig", "replace", "mock")
    book_a_solution(new)
    assert [(row["rig"], row["owner"]) for row in controller.shares()] == [
        ("mock", ""), ("mock", "ann")]
