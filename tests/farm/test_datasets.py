"""The controller's side of algorithms with a dataset. At difficulty 1 every nonce is a share, so a
mock rig needs no dataset. Routing and caches are in unit/controller/test_datasets.c."""

import json
import sqlite3
import struct
import time
from contextlib import closing

import pytest

from harness import ROOT, wait_until
from harness.fake_icd import needs_fake_icd, sick_gpu
from harness.mock_agent import DEVICE

QUIET = {"url": "practice://", "practice_block_seconds": 3600}
TOY = {**QUIET, "name": "toy", "algorithm": "kawpow-toy", "practice_height": 7499}
WRONG_MIX = [1] * 8
PROBATION = 32  # right solutions, after which a GPU may rebuild again
MIB = 2**20


def vectors(name):
    return json.loads((ROOT / "tests" / "vectors" / f"{name}.json").read_text())


def easy_lease(rig):
    """Its first is made for a fast GPU."""
    rig.rate = 1
    rig.next_lease()
    rig.beat()
    wait_until(lambda: rig.leases[-1].target == b"\xff" * 32 or rig.want(), "an easy lease")
    return rig.leases[-1]


def join(mock_agents, controller, name, memory):
    rig = mock_agents(controller, name, algorithm="kawpow", joined=False)
    rig.hello(devices=[{"id": DEVICE, "model": "Mock", "memory_bytes": memory, "abilities": [
        {"algorithm": each, "least_memory_bytes": 100 * MIB}
        for each in ("kawpow", "kawpow-toy")]}])
    wait_until(lambda: rig.welcome, "the welcome")
    return rig


def test_shares_wait_for_their_cache_and_are_booked_with_coin_and_height(farm, mock_agents):
    known = next(each for each in vectors("kawpow")["epochs"] if each["epoch"] == 0)
    controller = farm.controller({**QUIET, "name": "old", "coin": "RVN", "practice_height": 10**6},
                                 {**QUIET, "name": "main", "coin": "RVN", "practice_height": 100},
                                 TOY)
    rig = join(mock_agents, controller, "large", 1200 * MIB)
    lease = easy_lease(rig)
    assert rig.headers[lease.id].height == 100
    for nonce in range(6):
        rig.send(solution=rig.solution(lease, lease.first + nonce, []))
    controller.wait_for_count("shares", "accepted", 6)
    assert controller.log.count("building the light cache") == 1

    pool = controller.pool()
    assert (pool["coin"], pool["height"]) == ("ravencoin", 100)
    assert pool["dataset_bytes"] - known["dataset_bytes"] in range(15 * MIB, 16 * MIB)
    assert {(row["coin"], row["height"], len(row["proof"])) for row in controller.shares()} == {
        ("ravencoin", 100, 8)}
    [total] = json.loads(controller.ctl("report", "--by", "coin", "--format", "json"))
    assert (total["coin"], total["accepted"]) == ("ravencoin", 6)

    # Of its 1,099 MiB, epoch 0 takes 1,040, and each further one 8.125.
    assert controller.device("large")["fits_until"] == {
        "height": 8 * 7500, "in_seconds": (8 * 7500 - 100) * 60}
    both = "outgrows it in about 42 days; the dataset of pool old needs"
    wait_until(lambda: both in controller.ctl("status"), "the warning")
    join(mock_agents, controller, "medium", 1160 * MIB).next_lease()
    sooner = both.replace("42", "16").encode()
    wait_until(lambda: sooner in controller.get("/api/v1/overview")[1], "the dashboard's warning")
    small = join(mock_agents, controller, "small", 1000 * MIB)
    assert small.headers[small.next_lease().id].algorithm == "kawpow-toy"
    why = "the dataset of pool main needs 1040 MiB, and it has room for 899 MiB"
    wait_until(lambda: controller.device("small")["outgrown"], "the reason")
    assert why in controller.ctl("status") and controller.log.count(why) == 1


def test_wrong_mixes_bring_one_rebuild_and_then_a_quarantine(programs, farm, mock_agents):
    controller = farm.controller(TOY, quarantine_after=2, ramp_rig_gpus_per_second=1000)
    rig = mock_agents(controller, algorithm="kawpow-toy")
    old = easy_lease(rig)
    rig.report(rig.solution(old, old.first, []))
    [share] = controller.shares()
    rig.report(rig.solution(old, old.first, share["proof"]))
    for nonce in range(1, 5):
        rig.report(rig.solution(old, old.first + nonce, share["proof"]))
    assert [(row["outcome"], row["reason"]) for row in controller.shares()[1:]] == [
        ("duplicate", "it repeats an earlier solution"),
        *[("invalid", "the mix is not the one that the dataset gives")] * 4]
    new = wait_until(lambda: rig.leases[-1].rebuilds == 1 and rig.leases[-1], "the order")
    assert any(each.lease == old.id and each.abort_now for each in rig.cancels)

    rig.state = rig.wire.BUILDING
    rig.rate = 0
    rig.claims = {"built_percent": 40, "reason": "building the dataset"}
    rig.beat()
    wait_until(lambda: controller.device_states() == {"building"}, "the state")
    assert controller.device("mock")["built_percent"] == 40
    assert controller.device("mock")["rate_verified"] > 0
    assert "building the dataset, 40 %" in controller.ctl("status")
    assert f'built_ratio{{rig="mock",device="{DEVICE}"}} 0.4\n'.encode() in controller.get(
        "/metrics")[1]

    time.sleep(0.05)
    rig.beat()

    for nonce in range(2):
        rig.report(rig.solution(new, new.first + nonce, WRONG_MIX))
    assert controller.device_states() == {"quarantined"}
    controller.stop()
    assert "passed: shares 8, proofs 1," in controller.ctl("audit")
    [spent] = json.loads(controller.ctl("losses", "--format", "json"))
    assert int(spent["building_ms"]) >= 50
    for change in ("UPDATE headers SET height = height + 1",
                   "UPDATE headers SET height = 4000000000"):
        with closing(sqlite3.connect(controller.state_dir / "ledger.db")) as db, db:
            db.execute(change)
        assert "its proof is false" in controller.ctl("audit", status=1)


@needs_fake_icd
def test_a_rebuild_cures_a_real_agents_glitch_but_not_a_lasting_fault(programs, farm, tmp_path):
    glitch, fault = tmp_path / "glitch", tmp_path / "fault"
    controller = farm.controller({**QUIET, "algorithm": "ethash-toy", "practice_difficulty": 1000})
    farm.agent(controller, env=sick_gpu(programs, GLITCHES=glitch, FORGETS=fault))
    controller.wait_for_count("shares", "accepted", 1)
    glitch.touch()
    controller.wait_for_log("sends wrong solutions, so it builds its dataset anew")
    accepted = controller.status()["shares"]["accepted"]
    controller.wait_for_count("shares", "accepted", accepted + PROBATION)

    fault.touch()
    controller.wait_for_log("is quarantined")
    assert controller.log.count("builds its dataset anew") == 2
    assert controller.device_states() == {"quarantined"}
    assert {row["reason"] for row in controller.shares() if row["outcome"] == "invalid"} == {
        "the mix is not the one that the dataset gives"}


@pytest.mark.parametrize("algorithm", ["ethash-toy", "autolykos2-toy", "octopus-toy"])
def test_a_share_of_each_family_passes_the_audit(farm, mock_agents, algorithm):
    controller = farm.controller({**QUIET, "algorithm": algorithm, "practice_height": 600000})
    rig = mock_agents(controller, algorithm=algorithm)
    lease = easy_lease(rig)
    rig.report(rig.solution(lease, lease.first + 1, []))
    controller.wait_for_count("shares", "accepted", 1)
    assert controller.shares()[0]["input"].endswith(struct.pack(">Q", lease.first + 1).hex())
    assert "passed: shares 1, proofs 1," in controller.ctl("audit")


def test_hash_prints_the_result_at_a_height(programs):
    def run(*arguments, status=0):
        return programs.run("rookeryctl", "hash", *arguments, status=status)

    block = vectors("autolykos2")["hashes"][0]
    text = block["msg"] + block["nonce"]
    assert run("autolykos2", text, "--height", block["height"]).stdout == block["hit"] + "\n"
    scan = vectors("kawpow")["scans"][-1]
    assert run("kawpow-toy", scan["header_hash"] + scan["first_nonce"], "--height",
               scan["height"]).stdout == scan["first_result"] + "\n"
    for arguments, cause in ((["kawpow", text], "needs the block's --height"),
                             (["kawpow", text, "--height", 10**12], "beyond any that kawpow takes"),
                             (["etchash", block["msg"], "--height", 1], "nonce in 16 digits"),
                             (["tribus", text, "--height", 1], "leave out --height")):
        assert cause in run(*arguments, status=2).stderr
