"""CryptoNight and AstroBWT at pools. The rigs are mocks; tests/interop has real ones."""

import pytest

from harness import wait_until
from harness.cryptonote import CryptoNotePool, NiceHashCryptoNotePool, lease_at, mine_one
from harness.hash_pools import assert_hashes_sound


@pytest.mark.parametrize("kind, algorithm", [(CryptoNotePool, "cn/half"),
                                             (NiceHashCryptoNotePool, "astrobwt")])
def test_a_pool_accepts_shares_before_and_after_a_block(farm, pools, mock_agents, kind, algorithm):
    pool = pools(kind, algorithm=algorithm)
    agent = mock_agents(farm.controller(pool), algorithm=algorithm)
    first = lease_at(agent, 1)
    pool.refresh()
    mine_one(agent, first)
    wait_until(pool.accepted, "a share for the job before")
    assert not any(cancel.abort_now for cancel in agent.cancels)

    pool.new_block()
    wait_until(lambda: pool.parent() in agent.headers[agent.leases[-1].id].content, "the new job")
    assert any(cancel.abort_now for cancel in agent.cancels)
    mine_one(agent, agent.leases[-1])
    wait_until(lambda: len(pool.accepted()) == 2, "a share for the new block")
    assert_hashes_sound(farm, pool)


def test_spent_nonces_open_a_connection_with_another_top_byte(farm, pools, mock_agents):
    pool = pools(NiceHashCryptoNotePool)
    controller = farm.controller(pool)
    rigs = [mock_agents(controller, f"rig{n}", algorithm="cn/half") for n in range(3)]
    for rig in rigs:
        rig.greedy = True
    wait_until(lambda: any(rig.headers[lease.id].content[42]
                           for rig in rigs for lease in rig.leases[-1:]),
               "a lease from the second connection")
    for rig in rigs:
        rig.greedy = False

    late = mock_agents(controller, "late", algorithm="cn/half")
    for rig in rigs:  # so that they leave the verifiers to it
        rig.rate = 1
        rig.beat()
        lease_at(rig, 1)
    blob = mine_one(late, lease_at(late, 1))
    wait_until(pool.accepted, "the share")
    row, = assert_hashes_sound(farm, pool)
    assert blob[42] > 0 and int(row["nonce"]) >> 24 == blob[42]


def test_a_pool_of_another_algorithm_is_named(farm, pools):
    controller = farm.controller(pools(NiceHashCryptoNotePool).config(algorithm="cn/2"))
    controller.wait_for_log("No compatible algorithm.*check algorithm")
    assert not controller.is_ready()


def test_practice_is_hardened_for_a_fast_gpu_and_not_for_a_slow_one(farm, mock_agents):
    controller = farm.controller({"url": "practice://", "algorithm": "cn/1"})
    agent = mock_agents(controller, algorithm="cn/1")
    guessed = agent.next_lease()
    assert int.from_bytes(guessed.target, "big") < 2**256 // 100
    mine_one(agent, lease_at(agent, 1))
    controller.wait_for_count("shares", "accepted", 1)
    controller.ctl("audit")
