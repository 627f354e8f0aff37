"""Shows that each test of protections.txt passes, and fails once its protection is taken out.

It edits and builds a copy of the source."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import protections

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ["rookery-controller", "rookery-agent", "rookeryctl"]
# Seconds for which a test waits, with and without the edit. A GPU is called hung within 30.
DEADLINE = 40


def run(*command, **options):
    return subprocess.run([str(word) for word in command], text=True, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, **options)


def must_run(*command):
    if (done := run(*command)).returncode != 0:
        sys.exit(done.stdout)
    return done.stdout


class Copy:
    def __init__(self, folder):
        self.source, self.build = folder / "source", folder / "build"
        self.scratch = Path("/dev/shm") / folder.name
        self.env = {"ROOKERY_TEST_CACHE": str(folder / "cache"), **os.environ,
                    "ROOKERY_BIN": str(self.build / "bin"), "ROOKERY_TEST_DEADLINE": str(DEADLINE)}
        shutil.copytree(ROOT, self.source,
                        ignore=shutil.ignore_patterns(".git", "build", "build-*"))
        # An edit may leave a variable unused.
        must_run("cmake", "-S", self.source, "-B", self.build, "-G", "Ninja", "-DROOKERY_TESTS=ON",
                 "-DCMAKE_C_FLAGS=-w")
        must_run("cmake", "--build", self.build)

    def failure(self, entry):
        """Builds and runs the entry's test. Returns why it failed, or None."""
        path = Path(entry.test_file)
        if path.suffix == ".c":
            program = f"{path.parent.name}_{path.stem}"
            must_run("cmake", "--build", self.build, "--target", program)
            output = run(self.build / "tests" / "unit" / program).stdout
            own = output.partition(f"[ RUN      ] {entry.test}\n")[2].partition("[ RUN  ")[0]
            passed, failed = (f"{mark} {entry.test}\n" in own for mark in ("OK ]", "FAILED  ]"))
            cause = re.search(r"\[  ERROR   \] --- (.*)|(.*)", own)
        else:
            must_run("cmake", "--build", self.build, "--target", *PROGRAMS)
            done = run(sys.executable, "-m", "pytest", "-qx", "--basetemp", self.scratch,
                       f"{self.source / 'tests' / path}::{entry.test}", env=self.env)
            shutil.rmtree(self.scratch, ignore_errors=True)
            output = done.stdout
            passed = done.returncode == 0 and "SKIPPED" not in output
            failed = done.returncode == 1
            cause = re.search(r"^E +(.*)", output, re.MULTILINE)
        if not passed and not failed:
            sys.exit(f"{output}\n{entry.test} did not run to a verdict")
        return None if passed else (cause and cause[cause.lastindex]) or "it failed"

    def failure_without(self, entry):
        path = self.source / entry.source
        text = path.read_text()
        path.write_text(text.replace(entry.old, entry.new))
        try:
            return self.failure(entry)
        finally:
            path.write_text(text)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("numbers", nargs="*", type=int, help="of the failures; all by default")
    numbers = parser.parse_args().numbers
    entries = [entry for entry in protections.load() if not numbers or entry.number in numbers]
    if not entries:
        parser.error("no entry has such a number")
    proved = 0
    with tempfile.TemporaryDirectory(prefix="rookery-prove-") as folder:
        copy = Copy(Path(folder))
        broken = {}
        for entry in entries:
            if entry.test not in broken:
                broken[entry.test] = copy.failure(entry)
            if broken[entry.test]:
                verdict = f"UNPROVED: it fails with the protection too: {broken[entry.test]}"
            elif cause := copy.failure_without(entry):
                verdict = f"fails without it: {cause}"
                proved += 1
            else:
                verdict = "UNPROVED: it passes without the protection"
            print(f"{entry.number:2} {entry.claim}\n   {verdict[:160]}", flush=True)
    print(f"{proved} of {len(entries)} proved")
    return proved < len(entries)


if __name__ == "__main__":
    sys.exit(main())
