"""The hash kernels against ranges whose winners are known, on PoCL and on a GPU."""

import json

import pytest

from harness import VECTORS

SCANS = [(f"{scan['algorithm']}-decred" if "algorithm" in scan else "tribus", scan)
         for name in ("decred", "tribus")
         for scan in json.loads((VECTORS / f"{name}.json").read_text())["scans"]]
ALGORITHMS = sorted({algorithm for algorithm, _ in SCANS})


@pytest.fixture(params=["cpu", "gpu"])
def solve(request, programs):
    if request.param == "gpu":
        request.getfixturevalue("gpu")

    def winners(algorithm, header, first, last, target):
        run = programs.run("rookery-agent", "solve", "--devices", request.param, "--algorithm",
                           algorithm, "--header", header, "--first", first,
                           "--count", last - first + 1, "--target", target, timeout=600)
        return [int(json.loads(line)["nonce"]) for line in run.stdout.splitlines()]

    return winners


def is_slow(device, algorithm, scan):
    count = int(scan["last_nonce"], 16) - int(scan["first_nonce"], 16) + 1
    return device == "cpu" and algorithm == "tribus" and count >= 2**20


@pytest.mark.parametrize("solve, algorithm, scan", [
    pytest.param(device, algorithm, scan, id=f"{device}-{algorithm}-{number}",
                 marks=[pytest.mark.slow] if is_slow(device, algorithm, scan) else [])
    for device in ("cpu", "gpu") for number, (algorithm, scan) in enumerate(SCANS)],
    indirect=["solve"])
def test_exactly_the_known_winners(solve, algorithm, scan):
    first, last = int(scan["first_nonce"], 16), int(scan["last_nonce"], 16)
    found = solve(algorithm, scan["header"], first, last, scan["target"])
    assert found == [int(nonce, 16) for nonce in scan["winners"]]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_nonce_wins_at_the_easiest_target(solve, algorithm):
    header = next(scan["header"] for name, scan in SCANS if name == algorithm)
    first, last = 2**32 - 1000, 2**32 - 1
    assert solve(algorithm, header, first, last, "f" * 64) == list(range(first, last + 1))
