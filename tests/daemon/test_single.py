"""`twistd walker` for one crawl, what it refuses before it starts, and `walker status`."""

import json
import signal
import ssl
import subprocess
import threading
from pathlib import Path

import pytest
import trustme

from tests.support.processes import TWISTD, recordsIn, run, waitFor
from tests.support.servers import anchors, reply
from walker import tap
from walker.cli import status
from walker.daemon.alerts import withCheck
from walker.errors import WalkerError


@pytest.mark.slow
def test_it_outlives_sighup_and_notifies_before_it_exits(serve):
    release = threading.Event()
    site = serve({"/": lambda hit: release.wait(60) and anchors("/gone")})
    hook = serve({"/hook": lambda hit: reply(status=500 if hit.count == 1 else 204)})
    command = [TWISTD, "-n", "-l", "log", "walker", site.url, "--notify", hook.url + "hook", "--auth", "user:secret"]
    with subprocess.Popen(command) as process:
        waitFor(lambda: site.paths)
        process.send_signal(signal.SIGHUP)
        release.set()
    assert (process.returncode, len(recordsIn(Path("walker.jsonl")))) == (0, 2)
    summary = json.loads(hook.hits[1].body)
    assert (summary["state"], summary["broken"]) == ("finished", [site.url + "gone"])
    assert "authorization" not in hook.hits[1].headers
    assert "/hook" not in Path("log").read_text()


def test_a_port_that_is_taken_is_told_before_the_fork(serve):
    done = run(TWISTD, "walker", "--listen", serve({}).port)
    assert (done.returncode, done.stderr.count("\n"), "already in use" in done.stderr) == (3, 1, True)


@pytest.mark.parametrize(
    ("arguments", "config", "complaint"),
    [
        ("--listen 70000", "", "up to 65535"),
        ("--listen soon", "", "expects a port"),
        ("--listen carrier:pigeon", "", "cannot use carrier:pigeon"),
        ("--every 0 site.test", "", "above 0"),
        ("--every 1h", "", "give a URL"),
        ("--listen 0 --output a.jsonl", "", "give a URL"),
        ("--notify ftp://secret site.test", "", "--notify expects an http or https URL, or one of Apprise's"),
        ("--max-crawls 2 site.test", "", "--max-crawls needs --listen"),
        ("--every 1h --name ../up site.test", "", "letters, digits"),
        ("--every 1h --store postgresql:///db site.test", "", "keeps its crawls in files"),
        ("", "crawls = 3", "expects tables"),
        ("", "[[crawls]]\nmax-depth = 1", "number 1: give a URL"),
        ("", "[[crawls]]\nurls = ['site.test']\nlisten = 1", "listen is for the whole daemon"),
        ("site.test", "[[crawls]]\nurls = ['site.test']", "two crawls are called site-test"),
        ("a.test --output a", "[[crawls]]\nurls = ['b.test']\noutput = 'a'", "two crawls would write"),
    ],
)
def test_a_mistake_is_told_in_one_line(arguments, config, complaint, capsys):
    Path("walker.toml").write_text(config)
    with pytest.raises(SystemExit) as exit:
        tap.Options().parseOptions(["--config", "walker.toml", *arguments.split()])
    said = capsys.readouterr().err
    assert (exit.value.code, said.count("\n")) == (2, 1)
    assert complaint in said


def test_a_url_is_in_one_list_of_a_summary():
    changes = withCheck({"changed": ["a", "b", "c"], "fixed": ["d"]}, broken={"a", "d"}, fixed={"b"})
    assert changes == {"changed": ["c"], "broken": ["a", "d"], "fixed": ["b"]}


def test_status_reaches_a_daemon_over_tls_and_knows_what_is_none(serve, monkeypatch, capsys):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path("ca.pem")
    monkeypatch.setenv("WALKER_TOKEN", "chosen")
    site = serve({"/walker/api/crawls": '{"crawls": []}', "/other/api/crawls": '{"crawls": [1]}'}, tls=tls)
    status.main([site.url + "walker/", "--ca-file", "ca.pem"])
    assert ("has no crawl" in capsys.readouterr().err, site.hits[0].headers["authorization"]) == (True, "Bearer chosen")
    for arguments, complaint in (([], "certificate verify failed"), (["--ca-file", "ca.pem"], "not a walker daemon")):
        with pytest.raises(WalkerError, match=complaint):
            status.main([site.url + "other", *arguments])
