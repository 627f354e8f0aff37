"""A GPU that cannot mine its first pool's algorithm as asked still finds work."""

import pytest

from harness import wait_until
from harness.fake_icd import needs_fake_icd, sick_gpu
from harness.mock_agent import DEVICE
from harness.tari_pools import TariPool

LARGE = {"name": "large", "url": "practice://", "algorithm": "cuckatoo24"}
SMALL = {"name": "small", "url": "practice://", "algorithm": "blake3-decred",
         "practice_difficulty": 100000}
either_way = pytest.mark.parametrize("flags", [{}, {"ROOKERY_PLAN": "wide"}],
                                     ids=["any plan", "one plan"])


@needs_fake_icd
@either_way
def test_a_gpu_whose_memory_is_taken_moves_to_a_pool_that_fits(farm, programs, tmp_path, flags):
    (tmp_path / "crowded").touch()
    controller = farm.controller(LARGE, SMALL)
    agent = farm.agent(controller, env={**sick_gpu(programs, CROWDED=tmp_path / "crowded"),
                                        **flags})
    agent.wait_for_log("only what needs less than cuckatoo24")
    controller.wait_for_count("shares", "accepted", 1)
    gpu, = controller.status()["rigs"][0]["devices"]
    assert (gpu["pool"], gpu["algorithm"]) == ("small", "blake3-decred")


@needs_fake_icd
@either_way
def test_with_no_such_pool_the_status_names_the_memory(farm, programs, tmp_path, flags):
    (tmp_path / "crowded").touch()
    controller = farm.controller(LARGE)
    agent = farm.agent(controller, env={**sick_gpu(programs, CROWDED=tmp_path / "crowded"),
                                        "ROOKERY_MAX_FAILURES": 1, **flags})
    agent.wait_for_log("only what needs less than cuckatoo24")

    def explained():
        gpu, = controller.status()["rigs"][0]["devices"]
        return gpu["state"] == "idle" and "memory is free" in gpu["reason"]

    wait_until(explained, "an idle GPU with its reason")


def test_a_rig_gains_no_leases_by_changing_what_it_lacks(farm, mock_agents):
    controller = farm.controller(LARGE, SMALL)
    rig = mock_agents(controller, joined=False)
    rig.hello(devices=[{
        "id": DEVICE, "model": "Card", "vendor": "other", "memory_bytes": 2**33,
        "abilities": [{"algorithm": LARGE["algorithm"], "least_memory_bytes": 2**32},
                      {"algorithm": SMALL["algorithm"], "least_memory_bytes": 2**20}]}])
    wait_until(lambda: rig.welcome, "the welcome")
    rig.next_lease()
    for turn in range(300):
        rig.claims = {"lacked_bytes": 2**32 * (turn % 2)}
        rig.beat()
        rig.send(want={"needs": [{"device": DEVICE, "newest_lease": 2**62}]})
    controller.wait_for_count("faults", "rig_greedy", 150)


def test_a_plan_of_another_algorithm_stops_no_mining(farm, pools):
    pool = pools(TariPool)
    agent = farm.agent(farm.controller(pool), env={"ROOKERY_PLAN": "slim"})
    agent.wait_for_log('no plan "slim".*without --plan')
    pool.wait_for_accepted(1)
