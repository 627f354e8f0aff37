"""The programs of tests/bench/simulator, which take a line of input and answer with one."""

import json
import resource
import subprocess
import time
from types import SimpleNamespace

from harness import BIN, DEADLINE

GPUS = 8  # of each rig


class Helper:
    def __init__(self, name, *arguments):
        path = BIN.parent / "tests" / name
        assert path.exists(), f"{path} is missing: build with -DROOKERY_TESTS=ON"
        resource.setrlimit(resource.RLIMIT_NOFILE,
                           [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
        self.process = subprocess.Popen([path, *map(str, arguments)], text=True, bufsize=1,
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def read(self):
        line = self.process.stdout.readline()
        assert line, f"{self.process.args[0]} has ended"
        return line

    def tell(self, line):
        self.process.stdin.write(line + "\n")
        return self.read()

    def close(self):
        try:
            self.process.communicate(timeout=DEADLINE)
        finally:
            self.process.kill()
        assert self.process.wait() == 0


class Simulator(Helper):
    def __init__(self, port, token_file, rigs, *flags):
        super().__init__("bench_simulator", "--port", port, "--token-file", token_file,
                         "--rigs", rigs, *flags)
        self.rigs, self.gpus = rigs, rigs * GPUS

    def counts(self, order="count"):
        return SimpleNamespace(**json.loads(self.tell(order)))

    def wait_for(self, condition, what, pause=0.05):
        """Returns the first counts that meet the condition."""
        __tracebackhide__ = True
        end = time.monotonic() + DEADLINE
        while not condition(counts := self.counts()):
            assert time.monotonic() < end, f"waited in vain for {what}: {counts}"
            time.sleep(pause)
        return counts

    def wait_until_mining(self):
        __tracebackhide__ = True
        return self.wait_for(lambda now: now.mining == self.gpus, "every GPU to mine")
