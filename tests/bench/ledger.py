#!/usr/bin/python3
"""Times rookeryctl on the ledger of a large farm, which it makes in a new folder and leaves there.

The totals cover 30 days, and the single shares the last of them. Every share is a copy of one real
Cuckoo share, so the sizes are true but the ledger would fail an audit.
"""

import argparse
import os
import sqlite3
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("ROOKERY_BIN", ROOT / "build" / "bin"))
QUARTER, DAY, DAYS = 900_000, 86_400_000, 30
START = 1_775_001_600_000  # 1 April 2026
END = START + DAYS * DAY
OUTCOMES = "(VALUES ('local', 80), ('accepted', 9), ('stale', 1))"  # in each quarter hour


def series(count):
    return (f"(WITH RECURSIVE s(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM s LIMIT {count})"
            " SELECT n FROM s)")


def fill(path, gpus):
    """Returns the bytes that the totals take, and the number and bytes of the shares."""
    db = sqlite3.connect(path)
    db.executescript((ROOT / "tests" / "vectors" / "ledger-format-4.sql").read_text())
    db.executescript(f"""
        PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
        CREATE TEMP TABLE one AS SELECT * FROM shares LIMIT 1;
        DELETE FROM shares; DELETE FROM totals; DELETE FROM accounts; DELETE FROM rigs;
        DELETE FROM stints; DELETE FROM gpu_time;
        INSERT INTO rigs (id, key, name, owner)
            SELECT n + 1, randomblob(32), 'rig' || n, '' FROM {series(gpus // 8)};
        INSERT INTO accounts SELECT n + 1, n / 8 + 1, printf('0000:%02x:00.0', n % 8), '', 'main',
            'cuckatoo32' FROM {series(gpus)};
        INSERT INTO stints SELECT id, rig, device, {START}, {END}, {END} FROM accounts;
        UPDATE counted SET until = {END}""")
    for span in (QUARTER, DAY):
        db.executescript(f"""
            INSERT INTO totals SELECT {span}, {START} + n * {span}, id, column1,
                column2 * {span // QUARTER}, column2 * {42 * span // QUARTER}
            FROM {series(DAYS * DAY // span)} CROSS JOIN accounts CROSS JOIN {OUTCOMES};
            INSERT INTO gpu_time SELECT {span}, {START} + n * {span}, id, 'cuckatoo32', 0, 0,
                {span // 1000}, 0, {span // 200}, {span * 994 // 1000}, {3780 * span // QUARTER}
            FROM {series(DAYS * DAY // span)} CROSS JOIN stints""")
    totals = path.stat().st_size
    shares = gpus * 8640
    db.executescript(f"""
        INSERT INTO shares SELECT NULL, {START + (DAYS - 1) * DAY} + n * {DAY} / {shares}, start,
            n % {gpus} + 1, 'local', '', credit, random(), input, proof, lease_target, pool_target
        FROM {series(shares)} CROSS JOIN one;
        PRAGMA journal_mode = WAL""")
    db.close()
    return totals, shares, path.stat().st_size - totals


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="needs 5 MB for each GPU")
    parser.add_argument("--gpus", type=int, default=1200)
    options = parser.parse_args()
    options.folder.mkdir()
    totals, count, shares = fill(options.folder / "ledger.db", options.gpus)
    print(f"totals: {totals / options.gpus / DAYS / 1e3:.1f} kB for each GPU and day")
    print(f"shares: {count}, of {shares / count:.0f} bytes each")
    for arguments in ("report --by rig --month 2026-04",
                      "report --by gpu --month 2026-04 --zone Asia/Kathmandu",
                      "report --by rig --from 2026-04-30T01:01 --to 2026-04-30T23:59",
                      "losses --by gpu --month 2026-04 --zone Asia/Kathmandu"):
        began = time.monotonic()
        subprocess.run([BIN / "rookeryctl", "--state-dir", options.folder, *arguments.split()],
                       check=True, stdout=subprocess.DEVNULL)
        print(f"{arguments}: {time.monotonic() - began:.2f} s")


if __name__ == "__main__":
    main()
