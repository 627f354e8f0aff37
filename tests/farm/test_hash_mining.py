"""Decred and Tribus: the commands, and mining in each dialect."""

import json

import pytest

from harness import VECTORS, wait_until
from harness.certificates import Authority
from harness.fake_icd import needs_fake_icd, sick_gpu
from harness.hash_pools import (BitcoinPool, Dcrd, Dcrpool, NiceHashDecredPool, YiimpBitcoinPool,
                                YiimpDecredPool, assert_hashes_sound)
from harness.hashes import HASHES, Hash
from harness.invariants import assert_disjoint


def vectors(algorithm):
    """Each header of the chain, with its digest."""
    name, key = ("tribus", "hash") if algorithm == "tribus" else ("decred", algorithm[:-7])
    chain = json.loads((VECTORS / f"{name}.json").read_text())["chain"]
    return [(block["header"], block[key]) for block in chain]


@pytest.mark.parametrize("algorithm", HASHES)
def test_rookeryctl_and_the_mocks_hash_real_blocks(programs, algorithm):
    for header, digest in vectors(algorithm):
        assert HASHES[algorithm](bytes.fromhex(header)).hex() == digest
    assert programs.run("rookeryctl", "hash", algorithm, header).stdout == digest + "\n"


@pytest.mark.parametrize("command, complaint", [
    ("rookeryctl hash cuckatoo32 00", "is not a hash"),
    ("rookeryctl hash tribus 0", "odd number"),
    ("rookeryctl hash blake3-decred " + "00" * 1025, "1024"),
    ("rookery-agent solve --algorithm tribus --header 00 --first 0 --count 1", "must have 80"),
    (f"rookery-agent solve --algorithm tribus --header {'00' * 80} --first 0 --count 99999",
     "without --target"),
    ("rookery-agent bench --algorithm tribus --launch-ms 5000", "from 1 to 1000"),
], ids=range(6))
def test_wrong_usage_is_refused(programs, command, complaint):
    assert complaint in programs.run(*command.split(), status=2).stderr


def test_solve_without_a_target_prints_every_hash(programs):
    header, digest = vectors("blake3-decred")[-1]
    nonce = int.from_bytes(bytes.fromhex(header)[140:144], "little")
    run = programs.run("rookery-agent", "solve", "--devices", "cpu", "--algorithm", "blake3-decred",
                       "--header", header, "--first", nonce, "--count", 3)
    solutions = [json.loads(line) for line in run.stdout.splitlines()]
    assert [solution["nonce"] for solution in solutions] == [str(nonce + i) for i in range(3)]
    assert solutions[0] == {"nonce": str(nonce), "hash": digest}


def test_the_solutions_of_bench_prove_its_rate(programs):
    result = json.loads(programs.run(
        "rookery-agent", "bench", "--devices", "cpu", "--algorithm", "blake3-decred", "--seconds",
        1, "--launch-ms", 5, "--json").stdout)
    assert result["invalid"] == 0 and result["verified"] > 0
    assert result["rate_verified"] == pytest.approx(result["rate"], rel=7 / result["verified"]**.5)


@needs_fake_icd
def test_the_host_sleeps_while_it_waits_for_the_gpu(programs, tmp_path):
    calls = tmp_path / "calls"
    calls.touch()
    programs.run("rookery-agent", "solve", "--devices", "cpu", "--algorithm", "blake3-decred",
                 "--header", "00" * 180, "--first", 0, "--count", 2**21, "--target", "00" * 32,
                 env=sick_gpu(programs, SPINS=calls))
    record = calls.read_text()
    mining = record[record.index("L"):record.rindex("P")]
    assert mining.count("L") > 1 and "S" in mining
    assert "W" not in mining and "P" * 100 not in mining


# A mock rig mines for the slow ones too, and tests/solver has their kernels.
@pytest.mark.parametrize("kind, hashes", [
    (Dcrpool, 2**20), pytest.param(BitcoinPool, 2**15, marks=pytest.mark.slow),
    pytest.param(YiimpDecredPool, 2**20, marks=pytest.mark.slow)])
def test_a_real_rig_mines(farm, pools, kind, hashes):
    pool = pools(kind, difficulty=hashes)
    controller = farm.controller(pool, partition="2/2")
    farm.agent(controller)
    pool.wait_for_accepted(1)
    pool.wait_for_accepted(1, pool.refresh())
    pool.wait_for_accepted(2, pool.new_block())
    assert_hashes_sound(farm, pool)


class SlowRig:
    """A mock rig that claims 2 hashes a second, and searches its leases in Python."""

    def __init__(self, mock_agents, controller):
        self.hash = Hash(controller.status()["pools"][0]["algorithm"])
        self.agent = mock_agents(controller, algorithm=self.hash.name)
        self.agent.rate = 2
        self.agent.next_lease()
        self.agent.beat()

    def solution(self):
        """Reports the first winner of a new lease, and returns that lease."""
        while True:
            lease = self.agent.next_lease()
            layout = self.agent.headers[lease.id]
            for nonce in range(lease.first, min(lease.last, lease.first + 15) + 1):
                header, rest = bytearray(layout.content), nonce.to_bytes(8, "little")
                for field in layout.nonce:
                    header[field.offset:field.offset + field.width] = rest[:field.width]
                    rest = rest[field.width:]
                if self.hash.score(header) <= int.from_bytes(lease.target, "big"):
                    self.agent.report(self.agent.solution(lease, nonce, []))
                    return lease

    def mine(self, pool, job=None):
        """Until the pool has accepted one more share."""
        count = len(pool.accepted(job))
        wait_until(lambda: len(pool.accepted(job)) > count or not self.solution(),
                   "an accepted share")


@pytest.mark.parametrize("kind", [BitcoinPool, YiimpDecredPool, NiceHashDecredPool, Dcrpool])
def test_the_pool_rebuilds_each_header_from_the_submit(farm, pools, mock_agents, kind):
    pool = pools(kind, difficulty=2)
    rig = SlowRig(mock_agents, farm.controller(pool, partition="2/2"))
    rig.mine(pool)
    rig.mine(pool, pool.refresh())
    assert not any(cancel.abort_now for cancel in rig.agent.cancels)
    rig.mine(pool, pool.new_block())
    assert any(cancel.abort_now for cancel in rig.agent.cancels)
    assert_hashes_sound(farm, pool)


@pytest.mark.parametrize("algorithm", HASHES)
def test_the_practice_pool_has_work_for_each_hash(farm, mock_agents, algorithm):
    controller = farm.controller({"url": "practice://", "algorithm": algorithm})
    rig = SlowRig(mock_agents, controller)
    first = rig.agent.leases[0]
    assert first.last - first.first >= 10**8, "a second's work for the fast GPU that it may be"
    rig.solution()
    controller.wait_for_count("shares", "accepted", 1)


@pytest.mark.parametrize("size", [0, 4], ids=["reserved on disk", "from a lane"])
def test_returning_to_a_pool_and_its_job_repeats_no_range(farm, pools, mock_agents, size):
    main, spare = (pools(BitcoinPool, difficulty=2) for _ in range(2))
    for pool in main, spare:
        pool.prefix_size, pool.extranonce2_size = 0, size
    spare.refresh(main.jobs[0].header)
    controller = farm.controller(main, spare.config("spare"), failback_seconds=0)
    wait_until(lambda: controller.pool()["healthy"], "the main pool's job")
    rig = SlowRig(mock_agents, controller)
    rig.mine(main)
    main.kill()
    rig.mine(spare)
    main.start()
    wait_until(lambda: controller.pool()["active"], "the farm's return")
    rig.mine(main)
    rig.mine(main, main.refresh(main.jobs[0].header))
    farm.stop()
    assert set.intersection(*({lease.header for lease in controller.leases() if lease.pool == name}
                              for name in ("main", "spare")))
    hashed = [share.header for share in main.shares + spare.shares]
    assert len(set(hashed)) == len(hashed)
    assert_disjoint(controller.leases())


@pytest.mark.parametrize("kind, sizes", [
    (BitcoinPool, [(8, 0), (1, 1), (0, 8)]), (NiceHashDecredPool, [(8, 2)])])
def test_later_jobs_use_new_extranonces_of_any_size(farm, pools, mock_agents, kind, sizes):
    pool = pools(kind, difficulty=2)
    rig = SlowRig(mock_agents, farm.controller(pool))
    rig.mine(pool)
    for first_size, pool.extranonce2_size in sizes:
        pool.change_prefixes(first_size)
        job = pool.refresh(pool.jobs[0].header)
        wait_until(lambda: {lease.id for lease in rig.agent.leases[:-1]}
                   <= {cancel.lease for cancel in rig.agent.cancels}, "the old leases' end")
        rig.mine(pool, job)
    assert_hashes_sound(farm, pool)


def test_a_share_is_judged_and_credited_by_its_own_job(farm, pools, mock_agents):
    pool = pools(BitcoinPool, difficulty=1)
    controller = farm.controller(pool)
    rig = SlowRig(mock_agents, controller)
    lease = rig.solution()
    pool.difficulty = 2**40
    pool.refresh()
    wait_until(lambda: int(controller.pool()["difficulty"]) == 2**40, "the harder job")
    rig.agent.report(rig.agent.solution(lease, lease.last, []))
    wait_until(lambda: len(pool.accepted()) == 2, "the old job's share")
    assert [row["credit"] for row in assert_hashes_sound(farm, pool)] == ["1", "1"]


def test_a_pool_that_judges_by_its_newest_difficulty_refuses_one_share(farm, pools, mock_agents):
    pool = pools(YiimpBitcoinPool, difficulty=1)
    controller = farm.controller(pool)
    rig = SlowRig(mock_agents, controller)
    lease = rig.solution()
    wait_until(pool.accepted, "the first share")
    pool.difficulty = 2**40
    pool.refresh()
    wait_until(lambda: int(controller.pool()["difficulty"]) == 2**40, "the harder job")
    for nonce, outcome in (lease.last, "rejected"), (lease.last - 1, "local"):
        rig.agent.report(rig.agent.solution(lease, nonce, []))
        controller.wait_for_count("shares", outcome, 1)
    farm.stop()
    assert pool.verdicts() == {"accepted": 1, "low difficulty": 1}
    assert [(row["outcome"], row["credit"]) for row in controller.shares()] == [
        ("accepted", "1"), ("rejected", "1"), ("local", "1")]
    controller.ctl("audit")


def test_without_an_extranonce2_more_connections_open_and_then_the_gpu_says_why_it_idles(
        farm, pools, mock_agents):
    pool = pools(BitcoinPool)
    pool.extranonce2_size = 0
    controller = farm.controller(pool.config(max_connections=2))
    agent = mock_agents(controller, algorithm="tribus")
    agent.state, agent.greedy = agent.wire.IDLE, True
    agent.want()
    wait_until(lambda: sum(lease.last - lease.first + 1 for lease in agent.ranges()) == 2**33,
               "both connections' nonces")
    wait_until(lambda: "every nonce" in controller.status()["rigs"][0]["devices"][0]["reason"],
               "the reason")
    assert controller.pool()["connections"] == len(pool.logins) == 2
    assert_disjoint(agent.ranges())
    assert max(lease.last for lease in agent.leases) < 2**32


def test_a_redirect_keeps_tls_and_may_name_no_other_host(farm, pools, mock_agents, tmp_path):
    authority = Authority(tmp_path / "authority")
    pool, other = (pools(BitcoinPool, difficulty=2, tls=authority.server()) for _ in range(2))
    controller = farm.controller(pool.config(ca_file=str(authority.file)))
    rig = SlowRig(mock_agents, controller)
    for host in "localhost", "127.0.0.1":
        pool.send_raw(json.dumps({"id": None, "method": "client.reconnect",
                                  "params": [host, other.port, 0]}).encode() + b"\n")
    wait_until(lambda: other.logins and controller.is_ready(), "the other server's job")
    rig.mine(other)
    assert controller.status()["faults"]["pool_redirect_refused"] == 1
    assert_hashes_sound(farm, other)


def test_dcrpool_says_when_it_does_not_know_the_user_agent(farm, pools):
    farm.controller(pools(Dcrpool).config(user_agent="rookery/1.0.0")).wait_for_log(
        "is unsupported.*check user_agent")


@pytest.mark.parametrize("algorithm, encrypted", [("blake3-decred", True),
                                                  ("blake256-decred", False)])
def test_solo_mining_by_getwork(farm, pools, mock_agents, tmp_path, algorithm, encrypted):
    authority = Authority(tmp_path / "authority")
    node = pools(Dcrd, algorithm=algorithm, difficulty=2,
                 tls=authority.server() if encrypted else None)
    node.syncing = True
    controller = farm.controller(node.config(ca_file=str(authority.file) if encrypted else None))
    wait_until(lambda: "downloading blocks" in controller.pool()["reason"], "the node's excuse")
    node.syncing = False
    rig = SlowRig(mock_agents, controller)
    for _ in range(3):
        rig.mine(node)
    node.syncing = True
    wait_until(lambda: not controller.is_ready(), "the node's jobs to end")
    farm.stop()
    assert [row["input"] for row in controller.shares() if row["outcome"] == "accepted"] == [
        share.header.hex() for share in node.accepted()]


def test_a_block_that_a_busy_node_turns_away_is_sent_again(farm, pools, mock_agents):
    node = pools(Dcrd, difficulty=2)
    node.busy = 2
    controller = farm.controller(node)
    SlowRig(mock_agents, controller).solution()
    wait_until(lambda: controller.status()["shares"]["pending"] == 0, "the verdict")
    assert node.verdicts() == {"accepted": 1} and node.busy == 0
    assert "trying again" not in controller.log


def test_a_node_needs_its_certificate_and_its_credentials(farm, pools, tmp_path):
    authority = Authority(tmp_path / "authority")
    node = pools(Dcrd, tls=authority.server())
    controller = farm.controller(
        node.config("untrusted"),
        node.config("unknown", ca_file=str(authority.file), password="not-this"))
    controller.wait_for_log("untrusted.*name it in ca_file")
    controller.wait_for_log("unknown.*RPC credentials")
    assert "not-this" not in controller.log and not controller.is_ready()
