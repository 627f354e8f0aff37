"""Gaps in the books and time that is booked twice, in losses, statements and the audit."""

import json

import pytest

from harness.books import Books

PRACTICE = {"url": "practice://", "algorithm": "cuckatoo15"}
MINUTE = 60000
LAST_REPORT = 1769852700000  # of the sample's first GPU, at 09:45 on 31 January
JANUARY = ("--month", "2026-01")


@pytest.fixture
def books(programs, farm):
    """The sample in today's format, with rig1 as ann's."""
    controller = farm.controller(PRACTICE, started=False)
    books = Books(programs, controller.state_dir, 6)
    books.alter("UPDATE rigs SET owner = 'ann' WHERE id = 1")
    controller.start()
    controller.stop()
    books.alter("DELETE FROM gaps")
    return books


def add_gap(books, first, last, cause):
    books.ask("INSERT INTO gaps (first, last, cause) VALUES (?, ?, ?)",
              LAST_REPORT + first * MINUTE, LAST_REPORT + last * MINUTE, cause)


def test_what_a_gap_hides_is_unknown_and_not_offline(books):
    def month(*options):
        return books.run("statement", "--owner", "ann", *JANUARY, *options).stdout

    (before,) = books.losses(*JANUARY)
    add_gap(books, -5, 20, "disk")  # whose first five minutes are booked
    add_gap(books, 10, 30, "crash")
    unknown = 2 * 30 * MINUTE
    assert books.losses(*JANUARY) == [{
        **before, "unknown_ms": str(unknown),
        "offline_ms": str(int(before["offline_ms"]) - unknown)}]
    (part,) = books.losses("--from", "2026-01-31 10:00", "--to", "2026-01-31 10:30")
    assert int(part["unknown_ms"]) == int(part["offline_ms"]) == 2 * 15 * MINUTE

    statement = json.loads(month("--format", "json"))
    time = statement["time"]
    assert (int(time["unknown_ms"]), int(time["uptime_ms"])) == (unknown, 1410000)
    assert time["uptime_percent"] == round(100 * 1410000 / (int(time["total_ms"]) - unknown), 3)
    assert [gap["cause"] for gap in statement["gaps"]] == ["disk", "crash"]
    assert "gap from 2026-01-31T09:40:00.000Z until 2026-01-31T10:05:00.000Z: shares are" in month()
    assert ",unknown_ms,3600000" in month("--format", "csv")


def test_the_audit_names_each_gap_and_fails_where_rows_were_lost(books):
    add_gap(books, 0, 1, "crash")
    gap, verdict = books.run("audit").stdout.splitlines()
    assert gap.startswith("gap from 2026-01-31T09:45:00.000Z") and "unknown" in gap
    assert verdict.startswith("passed") and verdict.endswith("faults 0, gaps 1")
    add_gap(books, 5, 6, "disk")
    assert "rows were lost" in books.run("audit", status=1).stdout
    assert "gap" not in books.run("audit", "--month", "2026-02").stdout


@pytest.mark.parametrize("change, finding", [
    ("INSERT INTO stints SELECT 4, rig, device, last - 9000, last, 0 FROM stints WHERE id = 1",
     "09:44:51.000Z (rig1, 0000:01:00.0): 9000 ms are booked twice"),
    ("UPDATE gpu_time SET mining = mining + 9000 WHERE stint = 1",
     "09:30:00.000Z (rig1, 0000:01:00.0): 9000 ms are booked twice"),
    ("UPDATE stints SET first = first + 40 * 86400000 WHERE id = 1", "outside its stint"),
    ("UPDATE gpu_time SET energy = 1 WHERE stint = 1 AND span = 86400000", "its quarter hours")])
def test_the_audit_catches_time_that_is_booked_twice(programs, tmp_path, change, finding):
    books = Books(programs, tmp_path / "state", 6)
    books.run("audit")
    books.alter(change)
    named, _ = books.run("audit", status=1).stdout.splitlines()
    assert finding in named
    books.run("audit", "--month", "2026-02")
