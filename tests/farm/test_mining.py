"""A farm at work: every nonce leased once, every share sent once, and books that match."""

import json
from collections import Counter

import pytest

from harness import BIN, wait_until
from harness.invariants import assert_disjoint, assert_sound

EVERY_CYCLE = 42  # graphs of work that a solution at difficulty 1 stands for


def test_several_rigs_share_the_nonces_and_the_ledger_equals_the_pools_record(
        farm, pools, mock_agents):
    pool = pools()
    controller = farm.controller(pool)
    farm.agent(controller)
    pool.wait_for_accepted(1)  # so that the kernels are built once, and not three times at once
    farm.agent(controller)
    farm.agent(controller)
    names = {agent.name for agent in farm.agents}
    watchers = [mock_agents(controller, f"watcher{number}") for number in (1, 2)]
    for watcher in watchers:
        watcher.greedy = True

    wait_until(lambda: pool.accepted() and controller.rigs_with("accepted") == names,
               "a share from every rig")
    first_header = pool.jobs[0].header
    for change in (pool.refresh, lambda: pool.refresh(first_header), pool.new_block,
                   lambda: pool.new_block(height_step=0), pool.new_block):
        pool.wait_for_accepted(3, change())

    # A share in flight when the tip changes at equal height looks false to a node.
    rows = assert_sound(farm, pool, refusals=("stale", "bad proof"))
    assert all(pool.algorithm.is_cycle(bytes.fromhex(row["input"]), row["proof"]) for row in rows)

    # The log is the evidence for the real rigs, so it must say what really went over the wire.
    received = [lease for watcher in watchers for lease in watcher.ranges()]
    assert_disjoint(received)
    assert set(received) <= {lease._replace(pool=None) for lease in controller.leases()}
    for row in rows:
        assert any(lease.rig == row["rig"] and lease.first <= int(row["nonce"]) <= lease.last
                   for lease in controller.leases())

    report = json.loads(controller.ctl("report", "--by", "rig", "--format", "json"))
    assert {line["rig"]: line["accepted"] for line in report} == Counter(
        row["rig"] for row in rows if row["outcome"] == "accepted")
    assert sum(line["accepted"] for line in report) == len(pool.accepted())


def test_a_share_that_misses_the_pools_difficulty_stays_local(farm, pools):
    pool = pools(difficulty=2**60)
    controller = farm.controller(pool)
    farm.agent(controller)
    controller.wait_for_count("shares", "local", 1)
    assert not pool.shares
    pool.difficulty = 3
    pool.wait_for_accepted(2, pool.new_block())
    rows = assert_sound(farm, pool)
    assert all(int(row["credit"]) >= EVERY_CYCLE for row in rows if row["outcome"] == "local")


@pytest.mark.parametrize("algorithm", ["cuckatoo15", "cuckaroo15"])
def test_the_practice_pool_accepts_shares_and_says_that_it_earns_nothing(farm, algorithm):
    controller = farm.controller({"name": "trial", "url": "practice://", "algorithm": algorithm})
    agent = farm.agent(controller)
    controller.wait_for_count("shares", "accepted", 5)

    wait_until(lambda: controller.connected_rigs()[agent.name]["devices"][0]["rate_claimed"] > 0,
               "a rate")
    device, = controller.connected_rigs()[agent.name]["devices"]
    assert (device["state"], device["algorithm"]) == ("mining", algorithm)
    assert device["rate_verified"] > 0
    assert controller.pool("trial")["healthy"] and controller.pool("trial")["active"]
    assert "earns nothing" in controller.ctl("status")
    farm.stop()
    assert {row["outcome"] for row in controller.shares()} <= {"accepted", "stale"}


@pytest.mark.parametrize("program, needed, foreign", [
    ("rookery-controller", ["libcurl", "libsqlite3"], ["OpenCL"]),
    ("rookeryctl", ["libsqlite3"], ["OpenCL"]),
    ("rookery-agent", ["libOpenCL"], ["libcurl", "libsqlite"])])
def test_each_program_links_only_its_own_side(programs, program, needed, foreign):
    libraries = programs.run("/usr/bin/ldd", BIN / program).stdout
    assert [name for name in needed + foreign if name in libraries] == needed
