"""
Makes the files in released/ with a checkout of a release:

    python -m tests.compatibility.make surface CHECKOUT    # the latest release, commit c222a4e
    python -m tests.compatibility.make stores CHECKOUT     # commit 01a4d40

They stand for users' programs and disks. If a test of them fails, mend walker: do not make them again.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir, contextmanager
from pathlib import Path

from benchmarks.support.postgresql import INITDB, postgresql, query
from tests.compatibility.support import API_PATHS, HOME, RELEASED, reportsOn, routes, viewsOf
from tests.daemon.support import Daemon
from tests.support.processes import WALKER, run, waitFor, walker
from tests.support.servers import Site, silence

ROUTES = """
from walker.daemon.web.routes import Routes
for rule in Routes.app.url_map.iter_rules():
    print(*rule.methods - {"HEAD"}, rule.rule)
"""


def save(name, value):
    """One entry a line."""
    lines = [f" {json.dumps(key)}: {json.dumps(each)}" for key, each in value.items()]
    (RELEASED / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


@contextmanager
def archived(name):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        yield
        for file in Path().rglob("*.*"):
            assert folder.encode() not in file.read_bytes(), f"{file} holds a path of this machine"
        shutil.make_archive(str(RELEASED / name), "zip")


def killedHalfWay(site, store, hasCommitted):
    site.routes = {**routes(), HOME + "p6": silence}
    command = [WALKER, "crawl", HOME, "--store", store, "--per-host", "1"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            waitFor(hasCommitted)
        finally:
            process.kill()
    site.routes = routes()


def shownIn(docs, signatures):
    """Those that the reference has an entry for, or that a page uses. The sender's are listed under ISender."""
    run(sys.executable, "-m", "sphinx", "-q", docs, "manual")
    entries = set(run(sys.executable, "-m", "sphinx.ext.intersphinx", "manual/objects.inv").stdout.split())
    pages = "".join(page.read_text() for page in [*docs.glob("*.rst"), *docs.glob("recipes/*.rst")])
    used = set(re.findall(r"(?:``|[a-z]\.)(\w+)", pages))

    def isShown(name):
        owner, _, member = name.rpartition(".")
        isOfISender = owner == "walker.WalkerSender" and f"walker.interfaces.ISender.{member}" in entries
        return name in entries or isOfISender or member in used

    return {name: each for name, each in signatures.items() if isShown(name)}


def makeSurface(checkout):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        surface = json.loads(run(sys.executable, RELEASED.with_name("surface.py")).stdout)
        surface["signatures"] = shownIn(checkout / "docs", surface["signatures"])
        for name, value in surface.items():
            save(name, value)
        (RELEASED / "routes.txt").write_text(run(sys.executable, "-c", ROUTES).stdout)


def makeCrawlFiles(site):
    with archived("finished"):
        walker("crawl", HOME, "--store", "crawl.db")
        site.routes = routes("p7")
        walker("crawl", "--store", "crawl.db", "--refresh")
        save("finished", {**reportsOn("crawl.db"), "views": viewsOf("crawl.db")})
        for index in Path().glob("crawl.db?*"):
            index.unlink()
    with archived("killed"):
        killedHalfWay(site, "crawl.db", lambda: HOME + "p5" in walker("export", "crawl.db").stdout)
    with archived("checked"):
        walker("check", HOME, "--no-external", "--store", "crawl.db", "--baseline", "known.json", "--update-baseline")
        shutil.move("known.json", RELEASED / "baseline.json")
        findings = "import walker; print(*(each.target for each in walker.readFindings('crawl.db').findings))"
        save("checked", {"targets": run(sys.executable, "-c", findings).stdout.split()})


def makePostgreSQL(site):
    """The crawl `finished`, and `default`, whose worker was killed with a lease."""
    with postgresql(fsync="off") as server, archived("postgresql"):
        url = server.newDatabase()
        walker("crawl", HOME, "--store", url, "--crawl", "finished")
        committed = f"SELECT 1 FROM walker.results WHERE crawl = 2 AND url = '{HOME}p5'"
        killedHalfWay(site, url, lambda: query(url, committed))
        query(url, "UPDATE walker.workers SET name = 'machine:' || crawl")
        dump = run(Path(INITDB).resolve().with_name("pg_dump"), "--no-owner", "--inserts", url).stdout
        # Without psql's own commands, any client can load it.
        Path("dump.sql").write_text("".join(line for line in dump.splitlines(True) if not line.startswith("\\")))
        save("postgresql", json.loads(walker("status", url, "--crawl", "finished", "--format", "json").stdout))


def makeDaemonState():
    with archived("daemon"):
        daemon = Daemon(Path.cwd())
        daemon.ended(daemon.start(HOME, name="kept", no_external=True))
        daemon.tell(daemon.start(HOME, name="paused", delay=0.2), "pause")
        save("daemon", {path: daemon.get("/api/crawls/kept" + path) for path in API_PATHS})
        daemon.end()
        for file in (daemon.log, daemon.state / "token"):
            file.unlink()


def makeStores():
    site = Site(routes())
    os.environ.update(http_proxy=site.origin, no_proxy="")
    makeCrawlFiles(site)
    makePostgreSQL(site)
    makeDaemonState()


if __name__ == "__main__":
    what, checkout = sys.argv[1], Path(sys.argv[2]).absolute()
    os.environ["PYTHONPATH"] = str(checkout)
    {"surface": lambda: makeSurface(checkout), "stores": makeStores}[what]()
