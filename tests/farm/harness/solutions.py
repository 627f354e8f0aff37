"""The known 42-cycles of tests/vectors, and the solver's search for them."""

import json

from harness import VECTORS

PLANS = {"cuckatoo": ["wide", "narrow", "slim", "lean", "tight", "tiny"], "cuckaroo": ["wide"]}
LONG = 1200  # seconds


class Solutions:
    """One set of a vector file."""

    def __init__(self, entry):
        self.algorithm = f"{entry['variant']}{entry['edge_bits']}"
        self.name = f"{self.algorithm}-{entry['layout']}"
        self.plans = PLANS[entry["variant"]]
        self.pre_pow = bytes.fromhex(entry["pre_pow"])
        self.first, self.count = int(entry["first_nonce"]), entry["nonce_count"]
        self.cycles = sorted((int(known["nonce"]), [int(edge) for edge in known["proof"]])
                             for known in entry["solutions"])
        self._arguments = ("--algorithm", self.algorithm, "--header", entry["pre_pow"],
                           "--layout", entry["layout"])

    def solve(self, programs, first, count, *options, env=None):
        """The status is not 0 if a solution is false or a bucket overflowed."""
        run = programs.run("rookery-agent", "solve", *self._arguments, "--first", first,
                           "--count", count, *options, env=env, timeout=LONG)
        return sorted((int(solution["nonce"]), solution["proof"])
                      for solution in map(json.loads, run.stdout.splitlines()))


def solution_sets(name):
    entries = json.loads((VECTORS / name).read_text())["solution_sets"]
    return [Solutions(entry) for entry in entries]
