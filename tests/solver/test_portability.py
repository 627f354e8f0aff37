"""The kernels on devices that the tests do not have: a simulator, and AMD's compiler."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import ROOT
from harness.solutions import solution_sets

OCLGRIND = Path("/usr/lib/oclgrind/liboclgrind-rt-icd.so")
# Debian 12's default, version 14, does not know gfx1100.
CLANG = shutil.which("clang-15") or shutil.which("clang")
CMAKE = (ROOT / "kernels" / "CMakeLists.txt").read_text()


def slow(*values):
    """No kernel has code for one chip, so most are built only for the one with the least room."""
    return pytest.param(*values, marks=pytest.mark.slow)


def build_for_amd(chip, symbol, generated="", **definitions):
    """Compiles one of the embedded sources, and returns each kernel's bytes of local memory."""
    if not CLANG:
        pytest.skip("needs clang")
    names = re.search(rf" {symbol} ([^)]+)", CMAKE)[1].split()
    options = [f"-D{name}={value}" for name, value in definitions.items()]
    build = subprocess.run(
        [CLANG, "-x", "cl", "-cl-std=CL1.2", "-Wall", "-Werror", "-O1", "-nogpulib", "-target",
         "amdgcn-amd-amdhsa", f"-mcpu={chip}", "-DNVIDIA_GENERATION=0", *options,
         "-S", "-o", "-", "-"],
        input=generated + "".join((ROOT / "kernels" / name).read_text() for name in names),
        capture_output=True, text=True)
    assert build.returncode == 0, build.stderr
    return [int(size) for size in re.findall(r"\.group_segment_fixed_size: +(\d+)", build.stdout)]


def simulate(programs, tmp_path, algorithm, plan, **settings):
    """Solves the first graph with a cycle. Returns whether that was found, and any complaints."""
    if not OCLGRIND.exists():
        pytest.skip("needs Oclgrind")
    known = next(known for known in solution_sets("cuckoo.json") if known.algorithm == algorithm)
    (tmp_path / "oclgrind.icd").write_text(f"{OCLGRIND}\n")
    log = tmp_path / "complaints"
    settings.update(DATA_RACES=1, UNIFORM_WRITES=1, CHECK_API=1, LOCAL_MEM_SIZE=32768,
                    MAX_WGSIZE=256, MAX_ERRORS=5, LOG=log)
    env = {f"OCLGRIND_{name}": value for name, value in settings.items()}
    # The simulator allocates at every step, and ASan's records of that would double its time.
    env["ASAN_OPTIONS"] = (programs.env["ASAN_OPTIONS"] +
                           ":malloc_context_size=0:quarantine_size_mb=1:detect_leaks=0")
    earlier = (algorithm, plan) == ("cuckatoo15", "wide")  # a graph whose rounds seed the next
    found = known.solve(programs, known.cycles[0][0] - earlier, 1 + earlier, "--devices", "cpu",
                        "--plan", plan, env={"OCL_ICD_VENDORS": tmp_path, **env})
    return found == known.cycles[:1], log.read_text()


# Between them, these launch every kernel.
@pytest.mark.parametrize("algorithm, plan", [
    ("cuckatoo15", "wide"), ("cuckatoo15", "tight"), ("cuckaroo15", "wide")])
def test_no_race_and_no_stray_access(programs, tmp_path, algorithm, plan):
    assert simulate(programs, tmp_path, algorithm, plan) == (True, "")


def test_the_simulator_would_see_a_race(programs, tmp_path):
    _, complaints = simulate(programs, tmp_path, "cuckatoo15", "wide", QUICK=1,
                             BUILD_OPTIONS="-Datomic_or(p,v)=(*(p)|=(v))")
    assert "data race" in complaints


# The options are those of geometry.c, for a GPU with that much local memory.
@pytest.mark.parametrize("chip, local_memory, items", [
    ("gfx803", 32768, 8), slow("gfx1030", 65536, 16)])
@pytest.mark.parametrize("cuckaroo, edge_bits, bucket_bits", [(0, 32, 16), (1, 29, 14)])
def test_amd_gpus_can_build_them(chip, local_memory, items, cuckaroo, edge_bits, bucket_bits):
    fine_bits = 7 if cuckaroo and items == 8 else 8
    sizes = build_for_amd(chip, "cuckoo_source", CUCKAROO=cuckaroo, EDGE_BITS=edge_bits,
                          THREADS=256, COARSE_BITS=bucket_bits - fine_bits, FINE_BITS=fine_bits,
                          ITEMS=items)
    assert len(sizes) >= 11 and 256 * items * 8 < max(sizes) <= local_memory


@pytest.mark.parametrize("chip, local_memory, copies", [
    ("gfx803", 32768, 8), ("gfx1030", 65536, 32)])
@pytest.mark.parametrize("symbol", ["blake3_source", "blake256_source", "tribus_source"])
def test_amd_gpus_can_build_the_hash_kernels(chip, local_memory, copies, symbol):
    [size] = build_for_amd(chip, symbol, THREADS=256, COPIES=copies)
    assert size <= local_memory


@pytest.mark.parametrize("chip, local_memory, copies, items", [
    ("gfx803", 32768, 8, 8), slow("gfx1030", 65536, 32, 16)])
@pytest.mark.parametrize("symbol", ["cryptonight_source", "astrobwt_source"])
def test_amd_gpus_can_build_the_memory_hard_kernels(chip, local_memory, copies, items, symbol):
    sizes = build_for_amd(chip, symbol, HASH_THREADS=64, ROW_THREADS=256, COPIES=copies,
                          ITEMS=items)
    assert len(sizes) == 7 and 0 < max(sizes) <= local_memory


@pytest.mark.parametrize("chip, parts", [("gfx803", 3), slow("gfx1030", 1), slow("gfx1100", 1)])
@pytest.mark.parametrize("route", ["portable", "tensor"])
def test_amd_gpus_can_build_octopus(chip, parts, route):
    sizes = build_for_amd(chip, f"octopus_{route}_source", THREADS=128, PARTS=parts)
    assert len(sizes) == 2 and 16384 < max(sizes) <= 32768


@pytest.mark.parametrize("chip, parts, paired", [
    ("gfx803", 4, 1), slow("gfx1030", 1, 0), slow("gfx1100", 1, 1)])
def test_amd_gpus_can_build_autolykos2(chip, parts, paired):
    assert build_for_amd(chip, "autolykos2_build_source", THREADS=128) == [0]
    assert build_for_amd(chip, "autolykos2_search_source", THREADS=128, PARTS=parts,
                         PAIRED=paired, WORDS_AT_ONCE=2) == [paired * 128 * 64]


def every_kawpow_step():
    """A program with each operation and each merge, as kernels/kawpow/kawpow.c writes one."""
    steps = [f"MERGE({i}, HEAD({31 - i}), {i % 4}, {i + 1}) "
             f"MERGE({i + 11}, MATH({i}, {i}, {i + 20}), {i % 4}, 7)" for i in range(11)]
    row = [f"MERGE({i * 9}, row.s{i}, {i}, 5)" for i in range(4)]
    return (f"#define FIRST_PADDING 1\n#define LAST_PADDING 1\n#define REGISTERS 32\n"
            f"#define PROGRAM {' '.join(steps)}\n#define TAKE_ROW {' '.join(row)}\n")


@pytest.mark.parametrize("chip, parts, at_once", [
    ("gfx803", 3, 1), slow("gfx1030", 1, 2), slow("gfx1100", 1, 1)])
def test_amd_gpus_can_build_ethash_and_kawpow(chip, parts, at_once):
    assert build_for_amd(chip, "item_builder_source", THREADS=128) == [0]
    assert build_for_amd(chip, "ethash_source", THREADS=128, PARTS=parts,
                         AT_ONCE=4 * at_once) == [128 * (96 + 4 * at_once)]
    [size] = build_for_amd(chip, "kawpow_source", every_kawpow_step(), THREADS=256, PARTS=parts,
                           HELD=at_once)
    assert 16384 < size <= 16384 + 256 * (32 + at_once)
