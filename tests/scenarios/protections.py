"""Reads protections.txt, whose head describes it."""

import re
from collections import namedtuple
from pathlib import Path

Protection = namedtuple("Protection", "number claim test_file test source old new")

ENTRY = re.compile(r"(\d+) (.+)\ntest (\S+) (\w+)\nfile (\S+)\n- (.+)\n\+ (.+)\n*")


def load():
    found = []
    for text in Path(__file__).with_suffix(".txt").read_text().split("\n== ")[1:]:
        if not (entry := ENTRY.fullmatch(text)):
            raise ValueError(f"protections.txt has a malformed entry: {text.splitlines()[0]}")
        found.append(Protection(int(entry[1]), *entry.groups()[1:]))
    return found
