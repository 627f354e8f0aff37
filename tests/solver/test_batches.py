"""CryptoNight and AstroBWT through `solve` and `bench`. Their vectors, and the tests on a GPU,
are in unit/kernels/test_batch.c."""

import json

import pytest

BLOB = bytes(range(76)).hex()


def assert_agrees_with_the_verifier(programs, algorithm, count, *options):
    """`solve` compares each digest of the device with the verifier's, and fails if one differs."""
    first = 2**32 - count
    run = programs.run("rookery-agent", "solve", "--algorithm", algorithm, "--header", BLOB,
                       "--first", first, "--count", count, *options, timeout=600)
    nonces = [int(json.loads(line)["nonce"]) for line in run.stdout.splitlines()]
    assert nonces == list(range(first, 2**32))


@pytest.mark.parametrize("algorithm", ["cn/half", "astrobwt"])
def test_consecutive_nonces_on_the_cpu(programs, algorithm):
    assert_agrees_with_the_verifier(programs, algorithm, 10, "--devices", "cpu")


def test_bench_rechecks_the_solutions_of_the_time_that_it_measured(programs):
    run = programs.run("rookery-agent", "bench", "--devices", "cpu", "--algorithm", "astrobwt",
                       "--seconds", 0.1, "--aborts", 1, "--json", timeout=600)
    result = json.loads(run.stdout)
    assert result["verified"] > 0 and result["invalid"] == 0 and result["aborts"] == 1
    # Each solution stands for the same whole number of hashes: one, below 240 a second.
    hashes_per_solution = result["rate_verified"] * result["seconds"] / result["verified"]
    assert hashes_per_solution == pytest.approx(max(round(hashes_per_solution), 1), rel=1e-3)
    if round(hashes_per_solution) == 1:
        assert result["rate_verified"] == pytest.approx(result["rate"], rel=1e-3)
