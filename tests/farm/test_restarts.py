"""kill -9 of any part, in any order, ends in mining again with the books still right."""

from itertools import permutations

import pytest

from harness import wait_until
from harness.invariants import assert_sound

PARTS = ("pool", "controller", "agent")
# Each of the six orders of three parts is three neighbours in this sequence.
EVERY_ORDER = [PARTS[int(digit)] for digit in "012010210"]


@pytest.fixture
def parts(farm, pools):
    """A mining farm. The pool keeps one job throughout, so any nonce used again would repeat."""
    pool = pools()
    controller = farm.controller(pool)
    agent = farm.agent(controller)
    pool.wait_for_accepted(1)
    return dict(zip(PARTS, (pool, controller, agent)))


def share_from_a_later_lease(parts):
    """A condition to wait for. A solution that was merely resent would not prove mining."""
    pool, controller = parts["pool"], parts["controller"]
    old = len(controller.leases())

    def mined():
        leases = controller.leases()[old:]
        return any(lease.first <= share.nonce <= lease.last
                   for share in pool.accepted() for lease in leases)

    return mined


def test_all_are_killed_and_started_again_in_every_order(farm, parts):
    for order in permutations(PARTS):
        for name in order:
            parts[name].kill()
        mining_again = share_from_a_later_lease(parts)
        for name in order:
            parts[name].start()
        wait_until(mining_again, f"a share from a new lease after the order {order}")
    assert_sound(farm, parts["pool"], unanswered=True)


def test_each_is_killed_while_the_others_run_in_every_order(farm, parts):
    assert set(zip(EVERY_ORDER, EVERY_ORDER[1:], EVERY_ORDER[2:])) >= set(permutations(PARTS))
    for name in EVERY_ORDER:
        parts[name].kill()
        mining_again = share_from_a_later_lease(parts)
        parts[name].start()
        wait_until(mining_again, f"a share from a new lease after the {name}'s restart")
    assert_sound(farm, parts["pool"], unanswered=True)


@pytest.mark.parametrize("victim", ["pool", "controller"])
def test_shares_that_await_a_verdict_are_unanswered_and_never_sent_again(farm, parts, victim):
    pool = parts["pool"]
    pool.answers_shares = False
    answered = len(pool.shares) + 1  # one more may be on its way out
    wait_until(lambda: len(pool.shares) >= answered + 2, "shares that get no verdict")
    waiting = {share.nonce for share in pool.shares[answered:]}
    parts[victim].kill()
    pool.answers_shares = True
    mining_again = share_from_a_later_lease(parts)
    parts[victim].start()
    wait_until(mining_again, "a share from a new lease")
    rows = assert_sound(farm, pool, unanswered=True)
    assert waiting <= {int(row["nonce"]) for row in rows if row["outcome"] == "unanswered"}


def test_the_parts_start_in_reverse_order_and_without_a_pool_the_device_idles(farm, pools):
    pool = pools(started=False)
    controller = farm.controller(pool, started=False)
    agent = farm.agent(controller)
    agent.wait_for_log("join-token")
    controller.start()
    wait_until(controller.connected_rigs, "the rig")
    assert not controller.is_ready() and not controller.leases()
    pool.start()
    pool.wait_for_accepted(1)
    assert controller.is_ready()

    pool.kill()
    wait_until(lambda: controller.device_states() == {"idle"}, "the device to idle")
    assert not controller.is_ready() and not controller.pool()["healthy"]
    assert_sound(farm, pool, unanswered=True)
