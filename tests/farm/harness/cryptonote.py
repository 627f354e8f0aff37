"""CryptoNote pools, and a mock rig that mines for them.

Python would take seconds over one of these hashes, so they come from `rookeryctl hash`, which the
vectors and a real monerod hold to account. Blobs, nonces and targets are worked out here.
"""

import functools
import subprocess

from harness import BIN, wait_until
from harness.hash_pools import HashPool, read_hex
from harness.pool import require
from harness.tari_pools import TariPool

NONCE_AT = 39


@functools.cache
def digest(algorithm, blob):
    return bytes.fromhex(
        subprocess.check_output([BIN / "rookeryctl", "hash", algorithm, blob.hex()], text=True))


class SlowHash:
    def __init__(self, name):
        self.name = name

    def score(self, blob):
        return int.from_bytes(digest(self.name, blob), "little")


def with_nonce(blob, nonce):
    return blob[:NONCE_AT] + nonce + blob[NONCE_AT + len(nonce):]


class CryptoNotePool(HashPool, TariPool):
    """Targets of 4 bytes, no extensions, and other work for each connection."""

    protocol = "cryptonote"
    default_algorithm = "cn/half"
    algorithm_kind = SlowHash
    prefix_size = 0
    extensions = []
    target_size = 4

    def __init__(self, *arguments, **options):
        self.sent = {}
        super().__init__(*arguments, **options)

    def make_header(self):
        start = bytes.fromhex("0100f4bedfb405") + self.parent()
        return start + bytes(4) + self.random.randbytes(32) + b"\1"

    def blob(self, miner, job):
        return job.header[:-9] + bytes.fromhex(miner.login["session"]) + job.header[-1:]

    def template(self, miner):
        job = self.jobs[-1]
        self.sent[miner, job.id] = job
        target = (256**self.target_size - 1) // job.difficulty
        return {"job_id": job.id, "blob": self.blob(miner, job).hex(),
                "target": target.to_bytes(self.target_size, "little").hex()}

    def on_submit(self, miner, params):
        job = self.sent.get((miner, params.get("job_id")))
        require(job, f"not a job of this connection: {params}")
        nonce = read_hex(params.get("nonce"), 4)
        require(nonce.endswith(miner.prefix), f"not this connection's byte: {params}")
        require(params.get("algo") == (self.algorithm.name if "algo" in self.extensions else None),
                f"the wrong algo: {params}")
        blob = with_nonce(self.blob(miner, job), nonce)
        require(read_hex(params.get("result"), 32) == digest(self.algorithm.name, blob),
                f"result is not the hash: {params}")
        verdict = self.judge_header(job, blob, job.difficulty)
        return (self.success, None) if verdict == "accepted" else (None, self.refusals[verdict])


class NiceHashCryptoNotePool(CryptoNotePool):
    """One blob for all, with a top byte of the nonce for each. Targets of 8 bytes."""

    prefix_size = 1
    extensions = ["algo", "nicehash", "keepalive"]
    target_size = 8

    def blob(self, miner, job):
        return with_nonce(job.header, bytes(3) + miner.prefix)

    def template(self, miner):
        return {**super().template(miner), "algo": self.algorithm.name, "height": self.height}

    def on_login(self, miner, params):
        if self.algorithm.name not in params.get("algo", []):
            return None, "No compatible algorithm found"
        miner.prefix = bytes([len(self.logins)])
        return super().on_login(miner, params)


def lease_at(agent, rate):
    """Makes a mock rig claim that many hashes a second, and returns a lease that is sized so."""
    def sized():
        agent.want()
        newest = agent.leases[-1:]
        return newest and newest[0].last - newest[0].first < 40 * rate and newest[0]

    agent.rate = rate
    return wait_until(sized, f"a lease for {rate} H/s")


def mine_one(agent, lease):
    """Searches the lease for its first solution, reports that, and returns the blob."""
    header = agent.headers[lease.id]
    for nonce in range(lease.first, lease.last + 1):
        blob, rest = bytearray(header.content), nonce.to_bytes(8, "little")
        for field in header.nonce:
            blob[field.offset:field.offset + field.width] = rest[:field.width]
            rest = rest[field.width:]
        score = digest(header.algorithm, bytes(blob))[::-1]
        if score <= lease.target:
            agent.report(agent.solution(lease, nonce, [], score=int.from_bytes(score[:8], "big")))
            return bytes(blob)
    raise AssertionError(f"no solution in {lease}")
