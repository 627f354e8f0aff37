"""Mining through the dialects of KawPow, Ethash, Ergo and Conflux, on their toy datasets."""

import pytest

from harness import wait_until
from harness.dataset_pools import (
    ADDRESS, ConfluxNode, ErgoNode, ErgoStratumServer, EthereumStratumPool, EthProxyPool, Geth,
    KawpowPool, Miningcore, MiningcoreForNiceHash, mine_at)
from harness.hash_pools import assert_hashes_sound

KINDS = [KawpowPool, EthProxyPool, EthereumStratumPool, Geth, Miningcore, ErgoNode, ConfluxNode]


def leased_height(pool):
    """Without a height, a job is known by its epoch's first."""
    hidden = pool.protocol in ("eth-proxy", "ethereum-stratum")
    return pool.height - pool.height % pool.epoch_length * hidden


@pytest.mark.parametrize("kind", [*KINDS, ErgoStratumServer, MiningcoreForNiceHash])
def test_shares_are_accepted_across_an_epoch_and_a_new_prefix(farm, pools, mock_agents, kind):
    pool = pools(kind, difficulty=5 if kind is ErgoStratumServer else 2)
    agent = mock_agents(farm.controller(pool), algorithm=pool.algorithm.name)
    mined = []
    for _ in range(2):
        mined.append(mine_at(agent, leased_height(pool)))
        wait_until(lambda: pool.violations or len(pool.shares) == len(mined), "the share")
        pool.change_prefixes(2)
        pool.new_block()
    assert [share.header for share in pool.accepted()] == mined
    assert_hashes_sound(farm, pool)
    if kind is EthProxyPool:
        assert pool.logins == [{"user": ADDRESS, "worker": "farm"}]


@pytest.mark.parametrize("kind", [
    kind if kind is EthProxyPool else pytest.param(kind, marks=pytest.mark.slow) for kind in KINDS])
def test_a_real_agent_mines_across_an_epoch(farm, pools, kind):
    pool = pools(kind, difficulty=5000 if kind is KawpowPool else 50000)
    controller = farm.controller(pool)
    farm.agent(controller)
    pool.wait_for_accepted(1)
    if kind in (Geth, ErgoNode):  # These refuse a late solution as they do a wrong one.
        controller.ctl("pause", "--now")
        wait_until(lambda: controller.device_states() == {"paused"}
                   and controller.status()["shares"]["pending"] == 0, "the rig to rest")
        blocks = controller.log.count("new block")
        job = pool.new_block()
        wait_until(lambda: controller.log.count("new block") > blocks, "the next poll")
        controller.ctl("resume")
    else:
        job = pool.new_block()
    pool.wait_for_accepted(1, job)
    assert_hashes_sound(farm, pool)


def test_each_bad_pool_gets_its_reason_and_the_good_one_mines(farm, pools, mock_agents):
    def forging(kind, algorithm, **forged):
        pool = pools(kind)
        pool.forged = forged
        return pool.config(algorithm=algorithm)

    syncing = pools(ErgoNode)
    syncing.complaint = "Miner has not started yet"
    proxy = pools(EthProxyPool)
    reasons = {
        "fits no epoch of etchash": forging(EthProxyPool, "etchash", seed=b"\1" * 32),
        "does not fit the height 7499 in firopow, but does in kawpow":
            forging(KawpowPool, "firopow"),
        "height 4000000000 is beyond any that octopus takes":
            forging(ConfluxNode, "octopus", height=4 * 10**9),
        "the target is zero": forging(Geth, "ethash", target=0),
        "the node has no work: Miner has not started yet": syncing.config(),
        "(Invalid login); check user and password; the pool may speak the protocol "
        "ethereum-stratum": proxy.config(user="name"),
        "check user_agent, coin and protocol; the pool may speak the protocol eth-proxy":
            proxy.config(protocol="ethereum-stratum"),
    }
    good = pools(KawpowPool, difficulty=2)
    controller = farm.controller(
        *({**entry, "name": str(index)} for index, entry in enumerate(reasons.values())), good)
    for index, reason in enumerate(reasons):
        wait_until(lambda: reason in controller.pool(str(index))["reason"], reason)
        assert not controller.pool(str(index))["healthy"]
    mine_at(mock_agents(controller, algorithm="kawpow-toy"), good.height)
    wait_until(good.accepted, "the share")
    assert_hashes_sound(farm, good)
