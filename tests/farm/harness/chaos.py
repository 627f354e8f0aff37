"""Two controllers, two pools and real rigs, joined by links, and the faults that can befall them.

Each fault is a context manager, which mends it at the end.
"""

import os
import re
import shutil
import signal
import threading
from contextlib import contextmanager, suppress

from harness import wait_until
from harness.farm import Agent, Lease
from harness.hash_pools import NiceHashDecredPool
from harness.pool import Pool
from harness.relay import Network

AGENT_LEASE = re.compile(r": lease (\d+) from (\S+): \S+ first=(\d+) last=(\d+)$", re.MULTILINE)
CONTROLLER_LEASE = re.compile(r"lease (\d+) rig=\S+ .* pool=(\S+) header=(\S+) first=(\d+) ")
SOLUTION = re.compile(r": a solution at (\d+) in lease")


def _signal_all(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


class SharedHeaderPool(NiceHashDecredPool):
    """Every connection has the same prefix, so only the farm keeps its nonces apart."""

    def extranonce1(self, miner):
        return bytes(self.prefix_size)


def _nonce_of(share):
    """The low 32 bits of its nonce."""
    return int.from_bytes(share.header[140:144], "little")


class Throttle:
    """Lets each rig's worker run for a part of the time, since PoCL would take every core."""

    PERIOD = 0.2

    def __init__(self, part):
        self.workers = {}  # process ids by rig
        self._lock = threading.Lock()
        self._part = part
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def hold(self, rig):
        with self._lock:
            self.workers[rig] = rig.process.descendants()

    def release(self, rig):
        with self._lock:
            _signal_all(self.workers.pop(rig, ()), signal.SIGCONT)

    def close(self):
        self._closing.set()
        self._thread.join()

    def _run(self):
        while not self._closing.is_set():
            for number, part in (signal.SIGSTOP, 1 - self._part), (signal.SIGCONT, self._part):
                with self._lock:
                    _signal_all(sum(self.workers.values(), []), number)
                self._closing.wait(part * self.PERIOD)


class Site:
    def __init__(self, farm, pools, free_port, rng, cpu_part):
        self.farm = farm
        self.pools = pools
        self.random = rng
        self.network = Network(free_port)
        self.throttle = Throttle(cpu_part)
        self.links = {}  # by the caller and the one it calls
        self.headers = [pool.jobs[-1].header for pool in pools]

    def close(self):
        self.throttle.close()
        self.network.close()

    def add_controller(self, **keys):
        controller = self.farm.controller(started=False, **keys)
        for name, pool in zip(("main", "spare"), self.pools):
            link = self.links[controller, pool] = self.network.link(pool.port)
            controller.config["pools"].append(pool.config(
                name, url=f"stratum+{link.address}", submit_timeout_seconds=2, suspend_seconds=1))
        if controller is not self.farm.controllers[0]:
            controller.share_identity_of(self.farm.controllers[0])
        controller.start()

    def add_rig(self):
        """It keeps today's token for good, so after a rotation only its credential admits it."""
        controllers = self.farm.controllers
        links = [self.network.link(int(each.address.rpartition(":")[2])) for each in controllers]
        rig = self.farm.agent(*links, started=False, token_file=controllers[0].token_file)
        rig.token_file = shutil.copy(rig.token_file, rig.folder)
        self.links.update({(rig, each): link for each, link in zip(controllers, links)})
        rig.start()
        return rig

    def change_job(self):
        """Half of the headers have been served before, by either pool."""
        pool = self.random.choice(self.pools)
        returning = self.random.choice(self.headers[-4:])
        if self.random.random() < 0.5:
            pool.new_block()
        job = pool.refresh(returning if self.random.random() < 0.5 else None)
        self.headers.append(job.header)

    # Faults.

    @contextmanager
    def killed(self, part):
        self.throttle.release(part)
        part.kill()
        yield
        part.start()

    @contextmanager
    def frozen(self, part):
        thawed = threading.Event()
        pids = []
        if isinstance(part, Pool):
            # A mock pool is a thread. As under SIGSTOP, the kernel still takes its connections.
            part._loop.call_soon_threadsafe(thawed.wait)
        else:
            self.throttle.release(part)
            pids = [part.process.pid, *part.process.descendants()]
        _signal_all(pids, signal.SIGSTOP)
        try:
            yield
        finally:
            thawed.set()
            _signal_all(pids, signal.SIGCONT)

    @contextmanager
    def partitioned(self, part):
        """From some or all of those that it talks to."""
        links = [link for ends, link in self.links.items() if part in ends]
        links = self.random.sample(links, self.random.choice([1, len(links), len(links)]))
        reset = self.random.random() < 0.5
        for link in links:
            link.cut()
        yield
        for link in links:
            link.mend(reset)

    # What is asked of the farm.

    def wait_for_shares(self, rigs, when):
        """Until a pool has accepted a share that each rig found from now on."""
        __tracebackhide__ = True
        read = {rig: len(rig.process.stderr) for rig in rigs}
        judged = [len(pool.shares) for pool in self.pools]

        def flowing():
            accepted = {_nonce_of(share) for pool, old in zip(self.pools, judged)
                        for share in pool.shares[old:] if share.verdict == "accepted"}
            for rig in list(read):
                assert rig.process.returncode is None, f"{rig.name} has ended"
                nonces = {int(at) % 2**32 for at in SOLUTION.findall(rig.process.stderr, read[rig])}
                if nonces and rig not in self.throttle.workers:
                    self.throttle.hold(rig)
                if nonces & accepted:
                    del read[rig]
            return not read

        wait_until(flowing, f"a share from each of {[rig.name for rig in rigs]} {when}")

    def agents_leases(self):
        """The ranges that the agents logged. The controller's log names each one's header."""
        issued = {}
        for (rig, controller), link in self.links.items():
            if isinstance(rig, Agent):
                issued[link.address] = {
                    (number, first): (pool, header)
                    for number, pool, header, first in CONTROLLER_LEASE.findall(controller.log)}
        return [Lease(rig.name, *issued[address][number, first], int(first), int(last))
                for rig in self.farm.agents
                for number, address, first, last in AGENT_LEASE.findall(rig.log)]
