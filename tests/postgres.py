"""A PostgreSQL server of the tests' own, on a socket in a temporary folder."""

import itertools
import os
import shutil
import subprocess
from pathlib import Path

import psycopg

PASSWORD = "hunter2"
INITDB = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)


class Postgres:
    def __init__(self, folder):
        self.folder, self.numbers = folder, itertools.count()
        self.owner = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
        Path(folder, "password").write_text(PASSWORD)
        for path in (folder, f"{folder}/password") if self.owner else ():
            shutil.chown(path, self.owner)
        self._call("initdb", "-U", "shop", "-A", "scram-sha-256", f"--pwfile={folder}/password", "--no-sync")

    def url(self, password=PASSWORD):
        return f"postgresql://shop:{password}@/postgres?host={self.folder}&port=5432"

    def new_database(self):
        """Its URL. It is only a schema, which is far quicker to make."""
        self.run(f"CREATE SCHEMA {(name := f'shop{next(self.numbers)}')}")
        return f"{self.url()}&options=-csearch_path%3D{name}"

    def run(self, *statements):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            for statement in statements:
                connection.execute(statement)

    def start(self):
        options = f"-k {self.folder} -p 5432 -c listen_addresses=''"
        self._call("pg_ctl", "start", "-l", f"{self.folder}/log", "-o", options)

    def stop(self):
        """As a crash would."""
        self._call("pg_ctl", "stop", "-m", "immediate")

    def _call(self, program, *arguments):
        command = [Path(INITDB).resolve().with_name(program), "-D", f"{self.folder}/data", *arguments]
        subprocess.run(
            command, user=self.owner, cwd=self.folder, check=True, stdout=subprocess.DEVNULL, timeout=60
        )
