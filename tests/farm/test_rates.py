"""A GPU's proved rate beside its claimed one. The odds are in unit/controller/test_evidence.c."""

import re

import pytest

from harness.mock_agent import DEVICE, solve

PRACTICE = {"url": "practice://", "algorithm": "cuckatoo15"}
SOLUTION = 42  # graphs


def test_a_gpu_that_claims_more_than_it_proves_is_named_everywhere(programs, farm, mock_agents):
    controller = farm.controller(PRACTICE)
    rig, other = mock_agents(controller, "tuned"), mock_agents(controller, "other")
    other.next_lease()
    lease = rig.next_lease()
    cycle = solve(programs, rig.pre_pow(lease), lease.first)
    rig.rate = 4.2
    rig.claim(controller, 0)

    # Sixty solutions that do not come are the limit, and one that does come outweighs one of them.
    rig.claim(controller, 59 * SOLUTION)
    gpu = controller.device("tuned")
    assert gpu["rate_verified"] == gpu["rate_verified_low"] == 0 < gpu["rate_verified_high"]
    rig.report(rig.solution(lease, *cycle))
    rig.claim(controller, 61 * SOLUTION)
    assert controller.device("tuned")["conditions"] == []
    rig.claim(controller, 62 * SOLUTION)

    gpu = controller.device("tuned")
    assert gpu["conditions"] == ["slow"] and controller.device("other")["conditions"] == []
    assert gpu["slow_detection_seconds"] == 600 * SOLUTION / rig.rate
    assert 0 < gpu["rate_verified_low"] < gpu["rate_verified"] / 30
    assert gpu["rate_verified_high"] == pytest.approx(5.57 * gpu["rate_verified"], rel=0.1)
    assert re.search(r"tuned .* -99/\+4\d\d% +100 min .* SLOW", controller.ctl("status"))
    assert f"rig tuned: {DEVICE} is slow" in controller.log
    metrics = controller.get("/metrics")[1].decode().splitlines()
    assert {"rookery_gpus_slow 1", f'rookery_gpu_slow{{rig="tuned",device="{DEVICE}"}} 1',
            f'rookery_gpu_slow{{rig="other",device="{DEVICE}"}} 0'} <= set(metrics)
    low, rate, high = (float(line.split()[-1]) for end in ("_low", "", "_high") for line in metrics
                       if line.startswith(f'rookery_gpu_rate_verified{end}{{rig="tuned"'))
    assert 0 < low < rate < high


def test_work_from_before_a_session_or_for_another_controller_blames_no_gpu(farm, mock_agents):
    controller = farm.controller(PRACTICE)
    rig = mock_agents(controller)
    rig.next_lease()
    rig.claim(controller, SOLUTION)

    # It comes back with more work done, and then asks for none here.
    rig.join()
    rig.claim(controller, 1000 * SOLUTION)
    rig.claim(controller, 2000 * SOLUTION)
    # Its agent starts again, and counts from 0.
    rig.join()
    rig.next_lease()
    rig.claim(controller, SOLUTION)
    rig.claim(controller, 2 * SOLUTION)
    assert controller.device("mock")["conditions"] == []
    rig.claim(controller, 100 * SOLUTION)
    assert controller.device("mock")["conditions"] == ["slow"]
