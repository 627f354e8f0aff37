"""Ethash, KawPow and their kin on a GPU, with the full datasets of real blocks and shares."""

import json

import pytest

from harness import BIN, VECTORS

BLOCKS = [entry for name in ("ethash", "kawpow")
          for entry in json.loads((VECTORS / f"{name}.json").read_text())["hashes"]
          if entry["result"].startswith("0000000")]


@pytest.mark.parametrize("block, options", [
    pytest.param(block, options, id=f"{block['chain']}-{block['height']}{suffix}")
    for block in BLOCKS
    for suffix, options in [("", []), ("-split", ["--buffer-mib", 2048])]
    if not options or block["height"] in (2976194, 12965001)])
def test_a_gpu_finds_the_nonce(programs, gpu, block, options):
    if gpu < 7:
        pytest.skip("needs a GPU of 8 GB")
    run = programs.run(BIN.parent / "tests" / "bench_dataset", "--algorithm", block["chain"],
                       "--height", block["height"], "--header", block["header_hash"],
                       "--first", f"{int(block['nonce'], 16) - 2**20:016x}", "--count", 2**21,
                       "--target", block["result"], *options, timeout=600)
    assert f"nonce {block['nonce']} hash {block['result']}" in run.stdout.splitlines()
