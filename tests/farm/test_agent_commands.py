"""solve and bench on PoCL, and how each subcommand takes wrong usage."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import BIN, wait_until
from harness.cuckoo import Algorithm
from harness.fake_icd import sick_gpu
from harness.mock_controller import PRE_POW, solutions_in

SMALL = "--devices", "cpu", "--algorithm", "cuckatoo15"
SOLVE = "solve", *SMALL, "--header", PRE_POW.hex()
RUN = "run", "--controller", "127.0.0.1:1"


def solve(programs, first, last, *arguments):
    run = programs.run("rookery-agent", *SOLVE, "--first", first, "--count", last - first + 1,
                       *arguments)
    return [(each["nonce"], each["proof"]) for each in map(json.loads, run.stdout.splitlines())]


def test_solve_searches_both_ends_of_its_range_and_keeps_to_a_target(programs):
    expected = [(str(nonce), proof) for nonce, proof in solutions_in(110, 125)]
    assert [nonce for nonce, _ in expected] == ["110", "112", "125"]
    assert solve(programs, 110, 125) == expected
    assert solve(programs, 111, 124) == expected[1:2]

    score = Algorithm("cuckatoo15").proof_hash
    middle = sorted(score(proof) for _, proof in expected)[1]
    assert solve(programs, 110, 125, "--target", middle.hex()) == [
        solution for solution in expected if score(solution[1]) <= middle]


def test_bench_reports_its_fields_kernels_and_aborts(programs):
    result = json.loads(programs.run(
        "rookery-agent", "bench", *SMALL, "--seconds", 1, "--profile", "--aborts", 3,
        "--json").stdout)
    assert (result["device"], result["algorithm"]) == ("cpu0", "cuckatoo15")
    assert (result["invalid"], result["overflows"]) == (0, 0) and "verified" in result
    assert result["plan"] and result["seconds"] >= 1 and result["aborts"] >= 3
    for key in "rate", "memory_bytes", "cpu_cores", "host_driver_bytes", "slowest_abort_ms":
        assert result[key] > 0, key
    assert result["host_extra_bytes"] == result["host_mining_bytes"] - result["host_driver_bytes"]
    assert result["kernels"]
    for kernel in result["kernels"]:
        assert kernel["count"] > 0
        assert kernel["least_ms"] <= kernel["mean_ms"] <= kernel["greatest_ms"]


def test_a_report_has_a_row_for_each_result_and_fails_with_a_bad_one(programs, tmp_path):
    def report(status, **sicknesses):
        run = programs.run("rookery-agent", "bench", "--report", *SMALL, "--seconds", 0.1,
                           env=sick_gpu(programs, **sicknesses), status=status)
        lines = run.stdout.splitlines()
        assert len(lines) == 5 and lines[0].startswith("Rookery ")
        row = dict(zip(*(line[2:-2].split(" | ") for line in (lines[2], lines[4]))))
        assert (f"cuckatoo15 makes {row['Rate']}; {row['Plan']}" in run.stderr) == (status == 0)
        return row

    row = report(0)
    assert (row["GPU"], row["Algorithm"], row["Result"]) == ("cpu0", "cuckatoo15", "correct")
    assert row["Driver"] and row["Plan"].startswith("wide") and row["Rate"].endswith("graphs/s")
    sick = tmp_path / "sick"
    sick.touch()
    assert "full buffers dropped" in report(1, OVERFLOWS=sick)["Result"]
    row = report(1, MISCALCULATES=sick)
    assert "missed a known result" in row["Result"] and not row["Rate"]
    assert row["Plan"].startswith("wide")


def test_bench_fails_a_gpu_that_passes_its_self_test_and_then_misses_or_errs(programs, tmp_path):
    sick = tmp_path / "sick"
    bench = "rookery-agent", "bench", "--devices", "cpu", "--algorithm", "blake3-decred"
    programs.run(*bench, "--seconds", 1, env=sick_gpu(programs, MISSES=sick))
    sick.touch()
    run = programs.run(*bench, "--seconds", 1, env=sick_gpu(programs, MISSES=sick), status=1)
    assert re.search(r"it found \d solutions of about \d\d", run.stderr)
    run = programs.run(*bench, "--seconds", 1, env=sick_gpu(programs, ERRS=sick), status=1)
    assert re.search(r"\d\d solutions were invalid", run.stderr)


@pytest.mark.slow
def test_a_report_gives_up_on_a_gpu_that_hangs(programs, tmp_path):
    sick, log = tmp_path / "sick", tmp_path / "launches"
    log.touch()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(
            programs.run, "rookery-agent", "bench", "--report", "--memory-gib", 0.2,
            "--seconds", 100, status=1, timeout=200,
            env={**sick_gpu(programs, HANGS=sick, SPINS=log), "SICK_GPU_POSES": 1})
        wait_until(lambda: log.read_text().count("L") > 50, "it to search", 100)
        sick.touch()
        run = running.result()
    assert "| its process hung for 15 s;" in run.stdout.splitlines()[-1]
    assert "it hung before; it is skipped" in run.stderr


def test_a_report_skips_test_sizes_and_what_does_not_fit(programs):
    run = programs.run("rookery-agent", "bench", "--report", "--devices", "cpu", "--memory-gib",
                       0.0001, status=1)
    assert "cuckaroo29 needs" in run.stderr and "kawpow needs" in run.stderr and not run.stdout
    assert "cuckatoo19" not in run.stderr and "-toy" not in run.stderr


def test_an_unknown_plan_is_refused(programs):
    run = programs.run("rookery-agent", "bench", *SMALL, "--plan", "nonesuch", status=1)
    assert "nonesuch" in run.stderr and not run.stdout


@pytest.mark.parametrize("arguments, complaint", [
    (["bench", "--algorithm", "cuckato32"], 'did you mean "cuckatoo32"'),
    (["bench"], "--algorithm is required"),
    (["bench", "--report", "--plan", "lean"], "need --algorithm"),
    (["devices", "--devices", "1"], "PCI addresses"),
    (["devices", "--memory-gib", 2**33], "counts GiB"),
    ([*SOLVE, "--first", 0, "--count", 0], "at least 1"),
    ([*SOLVE, "--first", 2**64 - 1, "--count", 2], "past the last nonce"),
    (["solve", *SMALL, "--header", "abc", "--first", 0, "--count", 1], "odd number"),
    (["run"], "--controller"),
    (["run", "--controller", "tcp://127.0.0.1:99999"], "port up to 65535"),
    ([*RUN, "--controller", "TCP://127.0.0.1:1/"], "given twice"),
    ([*RUN, "--name", "two\nlines"], "control character"),
    ([*RUN], "needs --token-file"),
    ([*RUN, "--token-file", "/dev/null"], "is empty"),
    ([*RUN, "--token-file", "rookery1_abc"], "is the token itself"),
    ([*RUN, "--max-temperature", 176], "degrees Celsius"),
    ([*RUN, "--hook", "/bin/true --now"], "with no arguments"),
    ([*RUN, "--hook", "/"], "not a file"),
    (["sensors", "--vendor", "amd"], "only 'rookery-agent run'"),
    (["worker", *SMALL], "only 'rookery-agent run'")])
def test_wrong_usage_is_refused(programs, tmp_path, arguments, complaint):
    run = programs.run("rookery-agent", *arguments, "--state-dir", tmp_path, status=2)
    assert complaint in run.stderr


def test_run_can_check_its_options_without_a_token_or_state(programs, tmp_path):
    check = ("rookery-agent", *RUN, "--check", "--state-dir", tmp_path / "state",
             "--log-file", tmp_path / "log")
    programs.run(*check)
    assert "degrees Celsius" in programs.run(*check, "--max-temperature", 150, status=2).stderr
    assert not (tmp_path / "state").exists() and not (tmp_path / "log").exists()


def test_the_agent_links_no_pool_or_ledger_library(programs):
    libraries = programs.run("/usr/bin/ldd", BIN / "rookery-agent").stdout
    assert "libOpenCL" in libraries
    assert "libcurl" not in libraries and "libsqlite" not in libraries
