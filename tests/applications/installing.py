"""Each function installs an application in a folder, fills it, and says how to serve it and what its pages are."""

import os
import random
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from tests.support.processes import require

PASSWORD = "correct-horse-7"
WORDS = """amber basin cedar delta ember fjord grove heath inlet juniper knoll larch marsh north oasis plain quartz
ridge shoal thicket upland vale willow yarrow zenith brook cliff dune estuary fern glade hollow""".split()  # noqa: SIM905


@dataclass
class Application:
    command: list
    #: The paths of its real pages, from its own data.
    pages: list
    environment: dict = field(default_factory=dict)
    #: The login form's path, and its fields.
    login: tuple | None = None
    #: Gives the application's content, which no crawl may change.
    state: Callable | None = None


def prose(seed, length):
    return " ".join(random.Random(seed).choices(WORDS, k=length)).capitalize() + "."


def call(*command, **more):
    return subprocess.run([*map(str, command)], check=True, capture_output=True, **more).stdout


def gitHistory(folder, commits=40):
    """Returns the repository and the paths of its files."""
    files = [f"{part}/{word}.txt" for part in ("src", "src/core", "doc") for word in WORDS[:5]]
    stream = ""
    for number in range(commits):
        name, message = files[number % len(files)], prose(number, 6)
        text = "".join(prose(each + 100, 12) + "\n" for each in range(number % len(files), number + 1, len(files)))
        stream += (
            f"commit refs/heads/main\ncommitter Test <test@localhost> {1_600_000_000 + number * 86_400} +0000\n"
            f"data {len(message)}\n{message}\nM 644 inline {name}\ndata {len(text)}\n{text}\n"
        )
    call("git", "init", "--bare", "--initial-branch=main", folder / "project.git")
    call("git", "-C", folder / "project.git", "fast-import", input=stream.encode())
    return folder / "project.git", files[:commits]


def fossil(folder, port):
    require(shutil.which("fossil"), "Fossil")
    repository, _ = gitHistory(folder)
    environment = {"HOME": str(folder), "USER": "admin"}
    database, export = folder / "project.fossil", call("git", "-C", repository, "fast-export", "--all")

    def run(*command, **more):
        return call("fossil", *command, env=os.environ | environment, **more).decode()

    def sql(query):
        return run("sql", "-R", database, input=f".mode list\n{query};".encode()).split()

    run("import", "--git", "--rename-master", "trunk", database, input=export)
    run("user", "password", "admin", PASSWORD, "-R", database)
    run("user", "capabilities", "nobody", "ghjorz", "-R", database)
    run("settings", "auto-hyperlink", "0", "-R", database)
    for number, word in enumerate(WORDS):
        run("wiki", "create", word, "-R", database, input=f"{prose(number, 50)} See [{WORDS[number - 1]}].".encode())
    return Application(
        ["fossil", "server", "--port", f"127.0.0.1:{port}", "--nojail", database],
        [f"/wiki?name={word}" for word in WORDS]
        + [f"/info/{each[:16]}" for each in sql("SELECT uuid FROM blob JOIN event ON rid = objid WHERE type = 'ci'")],
        environment=environment,
        login=("/login", {"u": "admin", "p": PASSWORD}),
        state=lambda: sql("SELECT uuid FROM blob UNION SELECT login || cap FROM user"),
    )


def mercurial(folder, port):
    require(shutil.which("hg"), "Mercurial")
    repository, files = gitHistory(folder, commits=5)  # each revision has hundreds of views
    call("hg", "--config", "extensions.convert=", "convert", repository, folder / "hg")
    changesets = call("hg", "-R", folder / "hg", "log", "--template", "{node|short} ").decode().split()
    return Application(
        ["hg", "-R", folder / "hg", "serve", "--address", "127.0.0.1", "--port", port],
        [*(f"/rev/{each}" for each in changesets), *(f"/file/tip/{each}" for each in files)],
    )


def mediawiki(folder, port):
    root = Path("/usr/share/mediawiki")
    require(root.exists(), "MediaWiki")
    environment = {"MW_CONFIG_FILE": str(folder / "LocalSettings.php"), "PHP_CLI_SERVER_WORKERS": "3"}

    def maintain(script, *arguments):
        return call("php", root / "maintenance" / script, *arguments, env=os.environ | environment, cwd=folder)

    where = ("--server", f"http://127.0.0.1:{port}", "--scriptpath", "", "--confpath", folder, "--dbpath", folder)
    maintain("install.php", "--dbtype", "sqlite", *where, "--pass", PASSWORD, "--skins", "Vector", "Notes", "Admin")
    with (folder / "LocalSettings.php").open("a") as settings:
        settings.write(f"$wgCacheDirectory = '{folder}/cache'; $wgPingback = false; $wgEnableEmail = false;\n")
        settings.write("$wgHTTPProxy = ''; $wgJobRunRate = 0;\n")
    names = [f"{first.title()}_{second}" for first in WORDS[:10] for second in WORDS[10:16]]
    (folder / "text").mkdir()
    for revision in range(2):
        for number, name in enumerate(["Main_Page", *names]):
            links = " ".join(f"[[{each}]]" for each in names[3 * number : 3 * number + 3])
            text = f"{prose(number, 60)}\n\n{prose(number + 99 * revision + 99, 30)} {links}"
            (folder / "text" / name).write_text(text)
        maintain("importTextFiles.php", "--overwrite", "--rc", *(folder / "text").iterdir())
    maintain("runJobs.php")
    tables = "SELECT page_latest FROM page; SELECT wl_title FROM watchlist; SELECT log_id FROM logging;"
    return Application(
        ["php", "-d", "opcache.enable_cli=1", "-d", "allow_url_fopen=0", "-S", f"127.0.0.1:{port}", "-t", root],
        [f"/index.php/{name}" for name in names],
        environment=environment,
        login=("/index.php?title=Special:UserLogin", {"wpName": "Admin", "wpPassword": PASSWORD}),
        state=lambda: [maintain("sql.php", "--query", each) for each in tables.split(";")[:-1]],
    )
