"""Keeps protections.txt in step with the source, since prove.py is too slow for every change."""

import re

import protections
from harness import ROOT


def test_each_edit_still_applies_and_each_test_still_exists():
    entries = protections.load()
    assert {entry.number for entry in entries} >= set(range(1, 28)) - {16}
    for entry in entries:
        assert (ROOT / entry.source).read_text().count(entry.old) == 1, entry
        assert re.search(rf"^(def|static void) {entry.test}\(",
                         (ROOT / "tests" / entry.test_file).read_text(), re.MULTILINE), entry
