#!/usr/bin/python3
"""Times the first shipment of a large ledger to a PostgreSQL server of its own, and reports on it.

The ledger is that of ledger.py: 29 days of totals alone, and a day of single shares. The server has
its default settings. Everything is made in temporary folders, which need 8 MB for each GPU.
"""

import argparse
import os
import sqlite3
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "farm"))

from harness import Ports, wait_until  # noqa: E402
from harness.farm import Farm  # noqa: E402
from harness.postgres import Server, find_programs  # noqa: E402
from harness.processes import Programs  # noqa: E402
from ledger import DAY, DAYS, START, fill  # noqa: E402

HOURS = 6 * 3600


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def ship(controller, database, gpus):
    controller.state_dir.mkdir()
    fill(controller.state_dir / "ledger.db", gpus)
    with closing(sqlite3.connect(controller.state_dir / "ledger.db")) as db, db:
        db.executemany("REPLACE INTO pruned_days (time) VALUES (?)",
                       [[START + day * DAY] for day in range(DAYS - 1)])
    began = time.monotonic()
    controller.start(log_level="info")
    wait_until(lambda: time.sleep(0.5) or "has caught up" in controller.log, "the shipment", HOURS)
    assert "cannot ship" not in controller.log, controller.log
    (backend,), = database.ask("SELECT pid FROM pg_stat_activity WHERE usename = 'rookery'")
    print(f"first shipment: {time.monotonic() - began:.0f} s; processor time: controller "
          f"{cpu_seconds(controller.process.pid):.0f} s, server {cpu_seconds(backend):.0f} s")
    controller.stop()
    for table in ("shares", "totals"):
        (count, size), = database.ask(
            f"SELECT count(*), pg_total_relation_size('rookery.{table}') FROM rookery.{table}")
        print(f"{table}: {count} rows of {size / count:.0f} bytes, with their indexes")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpus", type=int, default=1200)
    options = parser.parse_args()
    with ExitStack() as opened:
        folder = Path(opened.enter_context(tempfile.TemporaryDirectory()))
        ports = opened.enter_context(closing(Ports()))
        server = opened.enter_context(closing(Server(
            find_programs() or sys.exit("PostgreSQL is not installed"), ports.take(), settings=())))
        programs = opened.enter_context(closing(Programs(folder, os.environ)))
        server.create()
        database = server.database()
        ship(Farm(programs, ports.take, folder).controller(
            {"url": "practice://", "algorithm": "cuckatoo15"}, started=False,
            postgres_url=database.url), database, options.gpus)
        (folder / "url").write_text(database.url)
        for arguments in ("--by rig --month 2026-04", "--by gpu --month 2026-04 --zone +05:45",
                          "--by rig --from 2026-04-30T01:01 --to 2026-04-30T23:59"):
            began = time.monotonic()
            programs.run("rookeryctl", "report", "--postgres-url-file", "url", *arguments.split())
            print(f"report {arguments}: {time.monotonic() - began:.2f} s")


if __name__ == "__main__":
    main()
