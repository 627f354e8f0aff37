"""rookeryctl audit and backup, on sample ledgers."""

import pytest

from harness import BIN
from harness.books import Books

QUARTER = "total of the quarter hour from 2026-01-31T09:30:00.000Z (rig1, 0000:01:00.0, main, "
AT_0930 = "span = 900000 AND time = 1769851800000 AND account = 1 AND outcome = 'accepted'"
HARDEST = "zeroblob(32)"


@pytest.fixture
def books(programs, tmp_path):
    return Books(programs, tmp_path / "state")


def test_sound_books_pass(books):
    assert books.run("audit").stdout == "passed: shares 10, proofs 7, totals 20, faults 0\n"


@pytest.mark.parametrize("sequence, change, cause", [
    (3, "proof = (SELECT proof FROM shares WHERE sequence = 1)", "its proof is false"),
    (3, "input = zeroblob(246)", "its proof is false"),
    (3, "proof = substr(proof, 5)", "cut short"),
    (3, "input = NULL", "missing"),
    (3, "credit = '43'", "its credit is 43, and its target earns 42"),
    (3, "credit = '0'", "its credit is 0"),
    (3, "credit = '4.2e1'", "not a whole number"),
    (3, f"lease_target = {HARDEST}", "misses the lease's target"),
    (3, "outcome = 'paid'", "unknown"),
    (3, "account = 99", "algorithm"),
    (4, "outcome = 'accepted'", "misses the pool's target"),
    (9, "credit = '42'", "it is invalid, but has credit 42"),
    (10, "credit = '42'", "missing")])
def test_an_altered_share_is_named(books, sequence, change, cause):
    books.alter(f"UPDATE shares SET {change} WHERE sequence = {sequence}")
    named = [line for line in books.run("audit", status=1).stdout.splitlines()
             if line.startswith("share")]
    assert len(named) == 1 and named[0].startswith(f"share {sequence} (") and cause in named[0]


@pytest.mark.parametrize("change, finding", [
    ("DELETE FROM shares WHERE sequence = 3",
     QUARTER + "accepted): it has count 1 and credit 42, and its shares add up to 0 and 0"),
    ("UPDATE shares SET outcome = 'rejected' WHERE sequence = 3", QUARTER + "rejected)"),
    ("UPDATE shares SET account = 2 WHERE sequence = 3", QUARTER + "accepted)"),
    (f"UPDATE totals SET shares = 2 WHERE {AT_0930}", "it has count 2 and credit 42"),
    (f"UPDATE totals SET credit = '{2**100}' WHERE {AT_0930}", f"and credit {2**100}"),
    (f"UPDATE totals SET credit = 'much' WHERE {AT_0930}", "credit unreadable"),
    (f"UPDATE totals SET time = time + 1 WHERE {AT_0930}", "starts at no quarter hour or day"),
    (f"DELETE FROM totals WHERE {AT_0930}", "it has count 0 and credit 0"),
    ("UPDATE totals SET credit = '1' WHERE span = 86400000", "total of the day from 2026-01-30"),
    ("UPDATE shares SET (input, proof) = (SELECT input, proof FROM shares WHERE sequence = 1)"
     " WHERE sequence = 6", "each has credit for the same proof")])
def test_an_altered_total_or_a_copied_proof_is_named(books, change, finding):
    books.alter(change)
    assert finding in books.run("audit", status=1).stdout


def test_a_pruned_day_is_still_checked_against_its_quarter_hours(programs, tmp_path):
    books = Books(programs, tmp_path / "state", 6)
    books.alter("UPDATE totals SET credit = '84' WHERE span = 900000 AND time = 1769767200000")
    assert "total of the day from 2026-01-30" in books.run("audit", status=1).stdout


def test_a_period_audits_the_days_that_it_touches(books):
    books.alter("UPDATE shares SET credit = '1' WHERE sequence = 3")
    assert "shares 4," in books.run("audit", "--from", "2026-02-01").stdout
    books.run("audit", "--from", "2026-01-31 23:00", status=1)


def test_a_damaged_file_fails(books):
    (page,), = books.ask("SELECT rootpage FROM sqlite_master WHERE name = 'receipts'")
    (size,), = books.ask("PRAGMA page_size")
    with books.path.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(bytes(size))
    failed = books.run("audit", status=1)
    assert "damaged" in failed.stdout or "malformed" in failed.stderr


@pytest.mark.parametrize("name", ["copy.db", "file:it's 100%?.db"])
def test_a_backup_is_one_private_file_that_reads_as_the_ledger(programs, books, tmp_path, name):
    folder = tmp_path / "backups"
    folder.mkdir()
    books.run("backup", name, cwd=folder)
    for command in (["shares"], ["report", "--by", "gpu"], ["audit"]):
        copied = programs.run("rookeryctl", "--state-dir", name, *command, cwd=folder)
        assert copied.stdout == books.run(*command).stdout
    assert [(path.name, path.stat().st_mode & 0o777) for path in folder.iterdir()] == [
        (name, 0o600)]


def test_a_backup_replaces_nothing(books):
    before = books.path.read_bytes()
    assert "exists already" in books.run("backup", books.path, status=1).stderr
    assert books.path.read_bytes() == before


def test_a_backup_that_fails_leaves_nothing(programs, books, tmp_path):
    folder = tmp_path / "backups"
    assert "No such file" in books.run("backup", folder / "copy.db", status=1).stderr
    folder.mkdir()
    limited = "trap '' XFSZ; ulimit -f 80; exec \"$0\" --state-dir \"$1\" backup \"$2\""
    refused = programs.run("/bin/sh", "-c", limited, BIN / "rookeryctl", books.state_dir,
                           folder / "copy.db", status=1)
    assert "cannot write" in refused.stderr and not list(folder.iterdir())
