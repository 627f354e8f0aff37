"""The mock pools are the judges of the other tests, so they are held to real chains' proofs."""

import json
import socket
from dataclasses import replace

import pytest

from harness import DEADLINE, VECTORS, cuckoo
from harness.grin_pools import BtcComPool, GrinNode, GrinPool, MwcNode
from harness.tari_pools import PlainTariPool, TariPool

KNOWN = json.loads((VECTORS / "cuckoo.json").read_text())
LOGIN = {"login": "wallet", "pass": "x", "agent": "test"}


def by_name(entries):
    return pytest.mark.parametrize("entry", entries, ids=[entry["name"] for entry in entries])


def algorithm_of(entry):
    return cuckoo.Algorithm(f"{entry['variant']}{entry['edge_bits']}")


def proof_of(entry):
    return [int(edge) for edge in entry["proof"]]


def is_cycle(entry):
    lay_out = cuckoo.tari_input if entry["layout"] == "tari" else cuckoo.grin_input
    hashed = lay_out(bytes.fromhex(entry["pre_pow"]), int(entry["nonce"]))
    return algorithm_of(entry).is_cycle(hashed, proof_of(entry))


def first_solution(name):
    solved = next(entry for entry in KNOWN["solution_sets"] if entry["name"] == name)
    return {**solved, **solved["solutions"][0]}


@by_name(KNOWN["proofs"])
def test_real_proofs_pass_with_their_hash_and_difficulty(entry):
    proof_hash = algorithm_of(entry).proof_hash(proof_of(entry))
    assert is_cycle(entry)
    assert proof_hash.hex() == entry["hash"]
    assert cuckoo.grin_difficulty(proof_hash) == int(entry["unscaled_difficulty"])
    if entry["layout"] == "tari":
        assert cuckoo.tari_difficulty(proof_hash) == int(entry["tari_difficulty"])


def test_no_invalid_proof_passes():
    assert KNOWN["invalid_proofs"]
    assert [entry["name"] for entry in KNOWN["invalid_proofs"] if is_cycle(entry)] == []


@pytest.fixture
def connect():
    """connect(pool) gives a function that sends one request and returns its reply."""
    streams = []

    def to(pool):
        with socket.create_connection(("127.0.0.1", pool.port), DEADLINE) as connection:
            stream = connection.makefile("rw")
        streams.append(stream)
        request_id = 1 if pool.protocol == "tari" else "1"

        def ask(method, params):
            request = {"id": request_id, "jsonrpc": "2.0", "method": method, "params": params}
            print(json.dumps(request), file=stream, flush=True)
            return next((m for m in map(json.loads, stream) if m.get("id") == request_id), None)

        return ask

    yield to
    for stream in streams:
        stream.close()


@pytest.mark.parametrize("kind, repeated, too_low", [
    (GrinNode, None, -32501), (MwcNode, None, -32501), (GrinPool, -32502, -32502),
    (BtcComPool, -32502, -32501)])
def test_grin_servers_refuse_what_the_real_ones_refuse(pools, connect, kind, repeated, too_low):
    known = first_solution("cuckatoo15, 42-cycles, grin layout")
    pool = pools(kind)
    job = pool.refresh(bytes.fromhex(known["pre_pow"]))
    ask = connect(pool)
    ask("login", LOGIN)

    def code(**changes):
        share = {"height": job.height, "job_id": job.id, "nonce": int(known["nonce"]),
                 "edge_bits": 15, "pow": proof_of(known), **changes}
        return (ask("submit", share)["error"] or {}).get("code")

    assert code(nonce=int(known["nonce"]) + 1) == -32502
    assert code(height=job.height - 1) == -32503
    pool.jobs[-1] = replace(job, difficulty=int(known["unscaled_difficulty"]) + 1)
    assert code() == too_low
    pool.jobs[-1] = job
    assert code() is None
    assert code() == repeated


def test_a_nonce_sent_as_a_double_ends_the_connection_and_the_test(pools, connect):
    pool = pools(GrinNode)
    share = {"height": pool.height, "job_id": 0, "nonce": 1e19, "edge_bits": 15, "pow": []}
    assert connect(pool)("submit", share) is None
    assert "mistyped" in pool.violations.pop()


@pytest.mark.parametrize("kind, verdicts", [
    (PlainTariPool, ["accepted", "duplicate", "bad proof"]), (TariPool, ["wrong prefix"] * 3)])
def test_tari_pools_check_the_prefix_and_the_proof(pools, connect, kind, verdicts):
    known = first_solution("cuckaroo19, 42-cycles, tari layout")
    pool = pools(kind, algorithm="cuckaroo19")
    job = pool.refresh(bytes.fromhex(known["pre_pow"]))
    pool.change_prefixes(8 if pool.prefix_size else 0)
    ask = connect(pool)
    session = ask("login", LOGIN)["result"]["id"]
    nonce = int(known["nonce"])
    for value in (nonce, nonce, nonce + 1):
        ask("submit", {"id": session, "job_id": job.id, "nonce": f"{value:016x}",
                       "pow": proof_of(known), "result": known["hash"]})
    assert [share.verdict for share in pool.shares] == verdicts
