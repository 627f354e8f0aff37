"""What every mock pool has: a line server, a chain of jobs, and a record of what it was sent."""

import asyncio
import functools
import itertools
import json
import random
import threading
from collections import Counter
from dataclasses import dataclass, field

from harness import DEADLINE, wait_until
from harness.cuckoo import Algorithm

MAX_LINE = 64 * 1024


class Violation(Exception):
    """The miner broke the protocol. The pool hangs up, and the test fails."""


def require(condition, complaint):
    if not condition:
        raise Violation(complaint)


def is_unsigned(value, bits):
    return type(value) is int and 0 <= value < 2**bits


@dataclass(frozen=True)
class Job:
    id: object
    height: int
    header: bytes  # without the nonce
    difficulty: int


@dataclass
class Share:
    """The verdict is accepted, stale, duplicate, low difficulty, bad proof or wrong prefix."""

    job: Job  # None when the pool no longer knows it
    nonce: int
    proof: tuple
    verdict: str


@dataclass(eq=False)
class Miner:
    """One connection."""

    writer: asyncio.StreamWriter
    prefix: bytes  # the nonce's high bytes, where the pool fixes them
    login: dict = None
    jobs_sent: int = 0
    prefixes: dict = field(default_factory=dict)  # as it was when each job was sent, by job id

    def send(self, message):
        self.writer.write(json.dumps(message).encode() + b"\n")


def on_pool_thread(method):
    """Lets a test call a method of the pool, whose state only the pool's own thread changes."""

    @functools.wraps(method)
    def call(pool, *arguments, **options):
        async def run():
            result = method(pool, *arguments, **options)
            return await result if asyncio.iscoroutine(result) else result

        if threading.current_thread() is pool._thread:
            return method(pool, *arguments, **options)
        return asyncio.run_coroutine_threadsafe(run(), pool._loop).result(DEADLINE)

    return call


class Pool:
    """A dialect supplies make_header, make_job_id, hashed, share_difficulty, push and receive."""

    protocol = None
    default_algorithm = None
    algorithm_kind = Algorithm
    prefix_size = 0

    def __init__(self, port, algorithm=None, difficulty=1, tls=None):
        self.port = port
        self.algorithm = self.algorithm_kind(algorithm or self.default_algorithm)
        self.difficulty = difficulty  # of the jobs to come
        self.answers_shares = True
        self.height = 1000
        self.jobs = []  # the live ones, oldest first
        self.job_count = 0
        self.shares = []
        self.logins = []
        self.violations = []
        self.miners = []
        self.random = random.Random(port)
        self._first_bytes = itertools.cycle(self.random.sample(range(256), 256))
        self._tls = tls
        self._server = None
        self._add_job()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def config(self, name="main", **keys):
        """This pool's entry in a controller's configuration."""
        scheme = "stratum+tls" if self._tls else "stratum+tcp"
        return {"name": name, "url": f"{scheme}://127.0.0.1:{self.port}", "user": "wallet.farm",
                "password": "x", "algorithm": self.algorithm.name, "protocol": self.protocol,
                **keys}

    # What a test does to the pool.

    @on_pool_thread
    async def start(self):
        self._server = await asyncio.start_server(
            self._serve, "127.0.0.1", self.port, ssl=self._tls, limit=MAX_LINE)

    @on_pool_thread
    def kill(self):
        """What kill -9 looks like from outside. After start() it serves the same job again."""
        if self._server:
            self._server.close()
        self.reset()

    @on_pool_thread
    def reset(self):
        """Breaks every connection, and goes on listening."""
        for miner in self.miners:
            miner.writer.transport.abort()

    @on_pool_thread
    def new_block(self, height_step=1):
        """Ends every job. With a step of 0, the tip changed at the same height."""
        self.height += height_step
        self.jobs = []
        return self.refresh()

    @on_pool_thread
    def refresh(self, header=None):
        """Adds a job at the same height, which leaves the earlier ones good."""
        self._add_job(header)
        for miner in self.miners:
            self.push(miner)
        return self.jobs[-1]

    @on_pool_thread
    def change_prefixes(self, size):
        """Gives every connection another nonce prefix, from the next job on."""
        self.prefix_size = size
        for miner in self.miners:
            miner.prefix = self._new_prefix()

    @on_pool_thread
    def send_raw(self, data):
        for miner in self.miners:
            miner.writer.write(data)

    def close(self):
        async def finish():
            self.kill()
            await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})

        asyncio.run_coroutine_threadsafe(finish(), self._loop).result(DEADLINE)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        assert not self.violations, f"the pool's protocol was broken: {self.violations}"

    # What a test asks of it.

    def accepted(self, job=None):
        return [s for s in self.shares if s.verdict == "accepted" and job in (None, s.job)]

    def verdicts(self):
        return Counter(share.verdict for share in list(self.shares))

    def wait_for_accepted(self, count, job=None):
        """Waits for that many more accepted shares."""
        __tracebackhide__ = True
        goal = len(self.accepted(job)) + count
        wait_until(lambda: self.violations or len(self.accepted(job)) >= goal,
                   f"{count} more accepted shares")
        assert not self.violations

    # What dialects call.

    def note_sent(self, miner, job):
        miner.jobs_sent += 1
        miner.prefixes.setdefault(job.id, miner.prefix)

    def judge(self, miner, job, nonce, proof):
        """Records a share for a live job, or for None, and returns the verdict."""
        share = Share(job, nonce, tuple(proof), "stale")
        if job:
            share.verdict = self._verdict(miner, share)
        self.shares.append(share)
        return share.verdict

    def is_duplicate(self, share):
        return any((s.job.header, s.nonce, s.proof) == (share.job.header, share.nonce, share.proof)
                   for s in self.accepted())

    def _verdict(self, miner, share):
        job = share.job
        if not share.nonce.to_bytes(8, "big").startswith(miner.prefixes.get(job.id, miner.prefix)):
            return "wrong prefix"
        if self.is_duplicate(share):
            return "duplicate"
        if self.share_difficulty(self.algorithm.proof_hash(share.proof)) < job.difficulty:
            return "low difficulty"
        if not self.algorithm.is_cycle(self.hashed(job.header, share.nonce), share.proof):
            return "bad proof"
        return "accepted"

    def _new_prefix(self):
        """Each begins differently, since a controller leaves a job alone whose nonces overlap."""
        return (bytes([next(self._first_bytes)]) + self.random.randbytes(32))[:self.prefix_size]

    def _add_job(self, header=None):
        self.jobs.append(
            Job(self.make_job_id(), self.height, header or self.make_header(), self.difficulty))
        self.job_count += 1

    async def _serve(self, reader, writer):
        miner = Miner(writer, self._new_prefix())
        self.miners.append(miner)
        try:
            while self._server.is_serving():
                line = await reader.readuntil(b"\n")
                if not writer.is_closing():
                    self.receive(miner, json.loads(line))
        except (OSError, asyncio.IncompleteReadError):
            pass
        except Exception as problem:  # a fault of the mock itself must fail the test too
            self.violations.append(repr(problem))
        finally:
            self.miners.remove(miner)
            writer.transport.abort()
