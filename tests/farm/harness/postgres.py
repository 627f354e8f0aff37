"""A real PostgreSQL server of the test's own, in a temporary folder and on loopback."""

import contextlib
import json
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from harness import DEADLINE, wait_until

PASSWORD = "hunter2@/%"
PASSWORD_IN_URL = "hunter2%40%2F%25"
# It is only ever killed, and the kernel keeps what it wrote.
QUICK = ("fsync=off", "shared_buffers=16MB", "autovacuum=off")


def find_programs():
    """The folder of initdb, postgres and psql, or None. Debian keeps it off the PATH."""
    on_path = [Path(found).resolve()] if (found := shutil.which("initdb")) else []
    for initdb in on_path + sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True):
        if all(shutil.which(name, path=initdb.parent) and subprocess.run(
                [initdb.with_name(name), "--version"], capture_output=True).returncode == 0
               for name in ("postgres", "psql")):
            return initdb.parent
    return None


def _state(pid):
    """The process's state letter and its parent; "Z" too for one that is gone."""
    with contextlib.suppress(OSError, ValueError):
        state, parent = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[:2]
        return state, int(parent)
    return "Z", 0


class Server:
    def __init__(self, programs, port, settings=QUICK):
        self.port = port
        self.folder = Path(tempfile.mkdtemp(prefix="rookery-postgres-"))
        self.programs = programs
        self.env = {"PATH": os.environ["PATH"], "LC_ALL": "C", "PGCLIENTENCODING": "UTF8"}
        self._settings = (*settings, "listen_addresses=127.0.0.1", f"port={port}",
                          f"unix_socket_directories={self.folder}")
        self._options = {"cwd": self.folder, "env": self.env}
        self._process = None
        self._databases = 0

    def give_file(self, name, content):
        """One that only the server's user can read, as it asks of a key."""
        (self.folder / name).touch(0o600)
        (self.folder / name).write_bytes(content)

    def create(self):
        if os.geteuid() == 0:
            self._leave_root()
        subprocess.run([self.programs / "initdb", "--no-sync", "--username=admin", "data",
                        "--encoding=UTF8", "--auth-local=trust", "--auth-host=scram-sha-256"],
                       check=True, stdout=subprocess.DEVNULL, **self._options)
        self.start()
        Database(self, "postgres").run(f"CREATE ROLE rookery LOGIN PASSWORD '{PASSWORD}'")

    def _leave_root(self):
        """The server refuses root. An unpacked copy may lie where no other user can reach it."""
        user = pwd.getpwnam("nobody")
        for path in self.folder, *self.folder.iterdir():
            os.chown(path, user.pw_uid, user.pw_gid)
        self._options.update(user=user.pw_uid, group=user.pw_gid, extra_groups=[])
        if not all(each.stat().st_mode & 1 for each in self.programs.parents):
            usr = self.programs.parents[3]
            shutil.copytree(usr, self.folder / "usr", symlinks=True,
                            ignore=shutil.ignore_patterns("bitcode", "doc", "locale", "man"))
            self.programs = self.folder / "usr" / self.programs.relative_to(usr)

    def start(self):
        with (self.folder / "log").open("ab") as log:
            self._process = subprocess.Popen(
                [self.programs / "postgres", "-D", "data", *(f"--{s}" for s in self._settings)],
                stdin=subprocess.DEVNULL, stdout=log, stderr=log, **self._options)

        def answers():
            assert self._process.poll() is None, (self.folder / "log").read_text()
            return subprocess.run(Database(self, "postgres").psql, input=b"", env=self.env,
                                  capture_output=True).returncode == 0

        wait_until(answers, "PostgreSQL to start")

    def _freeze(self):
        """The server first, so that it starts no more processes."""
        self._process.send_signal(signal.SIGSTOP)
        wait_until(lambda: _state(self._process.pid)[0] in "TZ", "PostgreSQL to stand still")
        family = [self._process.pid, *(int(path.name) for path in Path("/proc").glob("[0-9]*")
                                       if _state(path.name)[1] == self._process.pid)]
        for pid in family:
            os.kill(pid, signal.SIGSTOP)
        return family

    @contextlib.contextmanager
    def frozen(self):
        family = self._freeze()
        try:
            yield
        finally:
            for pid in reversed(family):
                os.kill(pid, signal.SIGCONT)

    def kill(self):
        """kill -9, of all its processes at once."""
        family = self._freeze()
        for pid in reversed(family):
            os.kill(pid, signal.SIGKILL)
        self._process.wait()
        wait_until(lambda: all(_state(pid)[0] == "Z" for pid in family), "PostgreSQL to end")

    def revive(self):
        if self._process.poll() is not None:
            self.start()

    def close(self):
        if self._process and self._process.poll() is None:
            self._process.send_signal(signal.SIGQUIT)
            self._process.wait(DEADLINE)
        shutil.rmtree(self.folder)

    def database(self, options=""):
        """An empty one, of a user who has no other right."""
        self._databases += 1
        name = f"farm{self._databases}"
        Database(self, "postgres").run(f"CREATE DATABASE {name} OWNER rookery {options}")
        return Database(self, name)


class Database:
    def __init__(self, server, name):
        self.server = server
        self.name = name
        self.url = f"postgresql://rookery:{PASSWORD_IN_URL}@127.0.0.1:{server.port}/{name}"
        self.psql = [server.programs / "psql", "-XqAt", "--set=ON_ERROR_STOP=1", "--username=admin",
                     f"--host={server.folder}", f"--port={server.port}", name]

    def run(self, script):
        return subprocess.run(self.psql, input=script, stdout=subprocess.PIPE, encoding="utf-8",
                              check=True, env=self.server.env, timeout=DEADLINE).stdout

    def ask(self, query):
        """The rows, as tuples."""
        return json.loads(self.run(f"SELECT coalesce(json_agg(q), '[]') FROM ({query}) AS q"),
                          object_pairs_hook=lambda pairs: tuple(value for _, value in pairs))

    @contextlib.contextmanager
    def holding(self, statement):
        """Another session has run the statement, in a transaction that stays open meanwhile."""
        with subprocess.Popen(self.psql, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
                              env=self.server.env) as session:
            session.stdin.write(f"BEGIN; {statement}; SELECT 'held';\n")
            session.stdin.flush()
            assert "held\n" in session.stdout
            yield

    def wait_for_blocked(self, count):
        """Until that many sessions wait for a lock. Returns how many of them have written."""
        __tracebackhide__ = True
        query = ("SELECT backend_xid IS NOT NULL FROM pg_stat_activity"
                 " WHERE wait_event_type = 'Lock' AND datname = current_database()")
        rows = wait_until(lambda: len(found := self.ask(query)) >= count and found,
                          f"{count} blocked sessions")
        return rows.count((True,))
