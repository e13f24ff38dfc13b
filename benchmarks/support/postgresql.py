"""A PostgreSQL server of one's own, on a free loopback port."""

import glob
import itertools
import os
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from benchmarks.support.nginx import freePort

# Debian keeps the server's programs off the PATH.
_FOLDERS = [*sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True), os.environ.get("PATH", "")]
INITDB = shutil.which("initdb", path=os.pathsep.join(_FOLDERS))

PASSWORD = "open-sesame"


class Server:
    """Its one user is ``walker``, with `PASSWORD`."""

    def __init__(self, folder, settings):
        self.port = freePort()
        self.log = Path(folder, "log")
        self.process = None
        self._data = Path(folder, "data")
        self._settings = {"listen_addresses": "127.0.0.1", "port": self.port, "unix_socket_directories": "", **settings}
        self._numbers = itertools.count(1)
        # PostgreSQL refuses to run as root.
        self._how = {"cwd": folder, **({"user": "nobody", "extra_groups": []} if os.geteuid() == 0 else {})}
        secret = Path(folder, "password")
        secret.write_text(PASSWORD)
        for path in (folder, secret) if "user" in self._how else ():
            shutil.chown(path, "nobody")
        options = ["--no-sync", "--no-locale", "-E", "UTF8", "-U", "walker", "-A", "scram-sha-256", "--pwfile", secret]
        subprocess.run([INITDB, *options, self._data], check=True, stdout=subprocess.DEVNULL, **self._how)

    def urlOf(self, database, password=PASSWORD):
        return f"postgresql://walker:{password}@127.0.0.1:{self.port}/{database}"

    def newDatabase(self, options=""):
        """The URL of an empty one."""
        name = f"crawls{next(self._numbers)}"
        query(self.urlOf("postgres"), f"CREATE DATABASE {name} {options}")
        return self.urlOf(name)

    def start(self):
        import psycopg

        command = [Path(INITDB).resolve().with_name("postgres"), "-D", self._data]
        command += [f"--{name}={value}" for name, value in self._settings.items()]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, **self._how)
        while self.process.poll() is None:
            try:
                return query(self.urlOf("postgres"), "SELECT 1")
            except psycopg.OperationalError:
                time.sleep(0.05)
        raise RuntimeError(f"PostgreSQL did not start: {self.log.read_text()[-1000:]}")

    def stop(self):
        """As in a crash: what is not in the log is lost, and the next start has to recover."""
        if self.process:
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait()


def query(url, sql, parameters=None):
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(sql, parameters)
        return cursor.fetchall() if cursor.description else None


@contextmanager
def postgresql(**settings):
    """Yield a running `Server`. `settings` are as in postgresql.conf."""
    with tempfile.TemporaryDirectory() as folder:
        server = Server(folder, settings)
        try:
            server.start()
            yield server
        finally:
            server.stop()
