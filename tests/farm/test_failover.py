"""A second pool, and a second controller."""

from harness import wait_until
from harness.invariants import assert_sound
from harness.tari_pools import TariPool


def active_pools(controller):
    return [pool["name"] for pool in controller.status()["pools"] if pool["active"]]


def test_the_farm_moves_to_the_spare_pool_and_back(farm, pools):
    main, spare = pools(), pools(TariPool)
    controller = farm.controller(main, spare.config("spare"), failback_seconds=1)
    agent = farm.agent(controller)
    main.wait_for_accepted(2)
    assert spare.logins, "the spare is logged in before it is needed"

    main.kill()
    spare.wait_for_accepted(2)
    wait_until(lambda: active_pools(controller) == ["spare"], "the status to follow")

    main.start()
    main.wait_for_accepted(2)
    wait_until(lambda: active_pools(controller) == ["main"], "the status to follow")
    assert agent.log.count("joined") == 1
    rows = assert_sound(farm, main, spare, unanswered=True)
    assert {(row["pool"], row["algorithm"]) for row in rows} == {
        ("main", "cuckatoo15"), ("spare", "cuckaroo15")}


def test_two_pools_that_serve_one_header_get_different_nonces(farm, pools):
    main, spare = pools(), pools()
    spare.refresh(main.jobs[0].header)
    farm.agent(farm.controller(main, spare.config("spare")))
    main.wait_for_accepted(2)
    main.kill()
    spare.wait_for_accepted(2)
    assert_sound(farm, main, spare, unanswered=True)


def test_a_pool_that_stops_answering_shares_is_left(farm, pools):
    main, spare = pools(), pools()
    main.answers_shares = False
    farm.agent(farm.controller(main.config(submit_timeout_seconds=1), spare.config("spare")))
    wait_until(lambda: main.shares, "a share for the silent pool")
    spare.wait_for_accepted(2)
    rows = assert_sound(farm, main, spare, unanswered=True)
    assert "accepted" not in {row["outcome"] for row in rows if row["pool"] == "main"}


def test_a_standby_takes_over_with_a_partition_of_its_own(farm, pools):
    pool = pools()
    first = farm.controller(pool, partition="1/2")
    standby = farm.controller(pool, partition="2/2", started=False)
    standby.share_identity_of(first)
    standby.start()
    farm.agent(first, standby)
    first.wait_for_count("shares", "accepted", 2)

    first.kill()
    standby.wait_for_count("shares", "accepted", standby.status()["shares"]["accepted"] + 2)
    first.start()
    first.wait_for_count("shares", "accepted", 2)

    assert_sound(farm, pool, unanswered=True)
    assert max(lease.last for lease in first.leases()) < min(
        lease.first for lease in standby.leases())
