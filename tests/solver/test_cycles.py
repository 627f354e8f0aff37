"""Every plan of the Cuckoo solver against known solutions: small graphs on PoCL, and those that
coins use on a GPU."""

import pytest

from harness.solutions import solution_sets

FULL_SIZE = solution_sets("cuckoo-full-size.json")

# The --memory-gib at which a GPU takes each plan, or the same one in more passes.
CAPS = {
    "cuckatoo32": [("wide", 64), ("narrow", 22), ("slim", 14.5), ("lean", 7.3), ("tight", 5.3),
                   ("tiny", 4.8)],
    "cuckatoo31": [("wide", 36), ("narrow", 11.5), ("slim", 7.3), ("lean", 4.7), ("tight", 3.8)],
    "cuckaroo29": [("graphs=2", 16), ("wide", 7.3), ("wide", 3.8)],
}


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


@pytest.mark.parametrize("known", FULL_SIZE, ids=lambda known: known.name)
def test_every_known_cycle_on_a_gpu(programs, gpu, known):
    found = known.solve(programs, known.first, known.count)
    print(f"{known.count} graphs: {len(found)} cycles found, {len(known.cycles)} known")
    assert [cycle for cycle in known.cycles if cycle not in found] == []


@pytest.mark.parametrize("known, plan, gib", [
    pytest.param(known, plan, gib, id=f"{known.name}-{plan}-{gib}")
    for known in FULL_SIZE for plan, gib in CAPS[known.algorithm]])
def test_every_known_cycle_within_a_cap(programs, gpu, known, plan, gib):
    """The graph before each seeds it, or runs beside it, in the plans that do so."""
    if gpu < gib:
        pytest.skip(f"needs a GPU with {gib} GiB")
    for nonce, proof in known.cycles:
        found = known.solve(programs, nonce - 1, 2, "--plan", plan, "--memory-gib", gib)
        assert (nonce, proof) in found
