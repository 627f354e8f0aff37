"""A farm mines against each dialect and variation, and the pool accepts every share."""

import pytest

from harness import wait_until
from harness.grin_pools import BtcComPool, GrinNode, GrinPool, GrinXnPool, MwcNode, NiceHashPool
from harness.invariants import assert_sound
from harness.tari_pools import PlainTariPool, TariPool, TerseTariPool


def each_pool(*kinds):
    return pytest.mark.parametrize("kind", kinds, ids=lambda kind: kind.__name__)


@each_pool(GrinNode, MwcNode, GrinPool, BtcComPool, NiceHashPool, GrinXnPool, TariPool,
           PlainTariPool, TerseTariPool)
def test_every_share_is_accepted(farm, pools, kind):
    pool = pools(kind, difficulty=2)
    # The second partition's nonces pass 2^63, where a signed integer or a double would lose them.
    controller = farm.controller(pool.config(user='wallet."rig\\é', password="pass word"),
                                 partition="2/2")
    farm.agent(controller)
    pool.wait_for_accepted(1)
    pool.wait_for_accepted(1, pool.refresh())
    assert set(pool.verdicts()) == {"accepted"}
    pool.wait_for_accepted(2, pool.new_block())

    assert_sound(farm, pool)
    login, = pool.logins
    assert (login["login"], login["pass"]) == ('wallet."rig\\é', "pass word")
    assert pool.prefix_size or all(share.nonce >= 2**63 for share in pool.shares)


@each_pool(NiceHashPool, GrinXnPool, TariPool)
def test_later_jobs_use_a_new_prefix_and_its_length(farm, pools, kind):
    pool = pools(kind)
    farm.agent(farm.controller(pool))
    pool.wait_for_accepted(1)
    for size in (4, 1):
        pool.change_prefixes(size)
        pool.wait_for_accepted(1, pool.refresh(pool.jobs[0].header))
    pool.kill()
    pool.start()
    wait_until(lambda: len(pool.logins) == 2, "the second login")
    pool.wait_for_accepted(2)
    assert_sound(farm, pool, unanswered=True)


@each_pool(GrinNode, MwcNode, GrinPool, BtcComPool, NiceHashPool, TariPool)
def test_a_new_block_aborts_a_lease_and_a_refreshed_job_lets_it_finish(
        farm, pools, mock_agents, kind):
    pool = pools(kind)
    rig = mock_agents(farm.controller(pool), algorithm=pool.algorithm.name)

    def is_aborted_by(change):
        lease = rig.next_lease()
        job = change()
        wait_until(lambda: job.header in rig.headers[rig.leases[-1].id].content, "the new job")
        return any(cancel.abort_now for cancel in rig.cancels if cancel.lease == lease.id), lease

    aborted, lease = is_aborted_by(pool.refresh)
    assert not aborted
    assert lease.id in {cancel.lease for cancel in rig.cancels}
    assert is_aborted_by(pool.new_block)[0]
    assert not is_aborted_by(pool.refresh)[0]
    if pool.protocol == "grin":
        assert is_aborted_by(lambda: pool.new_block(height_step=0))[0]


def test_a_node_that_is_syncing_is_waited_for(farm, pools):
    pool = pools(started=False)
    pool.syncing = True
    pool.start()
    controller = farm.controller(pool)
    controller.wait_for_log("Node is syncing")
    assert not controller.is_ready() and "syncing" in controller.pool()["reason"]
    pool.syncing = False
    pool.refresh()
    wait_until(controller.is_ready, "a job")
