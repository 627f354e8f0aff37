"""Every plan of the Cuckoo solver against known solutions: small graphs on PoCL, and those that
coins use on a GPU."""

import pytest

from harness.solutions import solution_sets

each_small_set_and_plan = pytest.mark.parametrize("known, plan", [
    pytest.param(known, plan, id=f"{known.name}-{plan}")
    for known in solution_sets("cuckoo.json") for plan in known.plans])


@each_small_set_and_plan
def test_exactly_the_known_cycles_of_a_stretch_on_the_cpu(programs, known, plan):
    """Each plan has a stretch of its own. unit/kernels/test_solver.c looks for the other cycles."""
    count = 16 if known.algorithm.endswith("19") else 150
    middle, _ = known.cycles[
        (known.plans.index(plan) + 1) * len(known.cycles) // (len(known.plans) + 1)]
    first = max(middle - count // 2, known.first)
    found = known.solve(programs, first, count, "--devices", "cpu", "--plan", plan)
    assert found and found == [cycle for cycle in known.cycles if 0 <= cycle[0] - first < count]


@pytest.mark.slow
@each_small_set_and_plan
def test_exactly_the_known_cycles_on_the_cpu(programs, known, plan):
    found = known.solve(programs, known.first, known.count, "--devices", "cpu", "--plan", plan)
    assert found == known.cycles


@pytest.mark.parametrize("known", solution_sets("cuckoo-full-size.json"),
                         ids=lambda known: known.name)
def test_every_known_cycle_on_a_gpu(programs, gpu, known):
    """unit/kernels/test_full_size.c looks for them in the other plans."""
    found = known.solve(programs, known.first, known.count)
    print(f"{known.count} graphs: {len(found)} cycles found, {len(known.cycles)} known")
    assert [cycle for cycle in known.cycles if cycle not in found] == []
