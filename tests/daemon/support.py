"""A real `twistd walker` with a client of it, and a daemon on a fake clock."""

import http.client
import json
import os
import subprocess
from pathlib import Path
from typing import NamedTuple

from zope.interface import implementer

from tests.support.crawling import HOME, webOf
from tests.support.processes import TWISTD, waitFor
from tests.support.servers import anchors
from walker.daemon.definition import configuredIn
from walker.daemon.service import WalkerDaemon
from walker.interfaces import ICollectorWrapper
from walker.testing.web import resultOf


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    text: str

    @property
    def json(self):
        return json.loads(self.text)


class Client:
    def __init__(self, port, token, prefix=""):
        self.port, self.token, self.prefix = port, token, prefix
        self.url = f"http://127.0.0.1:{port}{prefix}/"

    def request(self, method, path, body=None, **headers):
        """Underscores in a header's name stand for hyphens, and None leaves one out."""
        given = {"Authorization": f"Bearer {self.token}", **headers}
        fields = {name.replace("_", "-"): value for name, value in given.items() if value is not None}
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request(method, self.prefix + path, json.dumps(body) if isinstance(body, dict) else body, fields)
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read().decode())
        finally:
            connection.close()

    def get(self, path):
        answer = self.request("GET", path)
        assert answer.status == 200, answer.text
        return answer.json

    def start(self, *urls, **options):
        named = {name.replace("_", "-"): value for name, value in options.items()}
        answer = self.request("POST", "/api/crawls", {"urls": urls, "options": named})
        assert answer.status == 201, answer.text
        return answer.json["id"]

    def tell(self, id, command, body=None):
        answer = self.request("POST", f"/api/crawls/{id}/{command}", body)
        assert answer.status == 200, answer.text
        return answer.json

    def crawl(self, id):
        return self.get(f"/api/crawls/{id}")

    def ended(self, id):
        return waitFor(lambda: (crawl := self.crawl(id))["state"] != "running" and crawl)


class Daemon(Client):
    """In the foreground, on a port of the system's choice."""

    def __init__(self, folder, *arguments, listen="0", env=None):
        self.state, self.log = Path(folder, "walker-state"), Path(folder, "daemon.log")
        environment = {name: value for name, value in os.environ.items() if name != "WALKER_TOKEN"} | (env or {})
        command = [TWISTD, "-n", "-l", self.log, "--pidfile=", "walker", "--listen", listen, *arguments]
        self.process = subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.PIPE, text=True)
        greeting = self.process.stderr.readline()
        assert greeting.startswith("The dashboard is at"), greeting + self.process.stderr.read()
        port = int((self.state / "address").read_text().strip("/\n").rpartition(":")[2])
        super().__init__(port, environment.get("WALKER_TOKEN") or (self.state / "token").read_text().strip())

    def end(self):
        self.process.terminate()
        try:
            self.process.communicate(timeout=60)
        finally:
            self.process.kill()
        assert "Traceback" not in self.log.read_text(), self.log.read_text()


def manyPages(count):
    """Routes for a home page and `count` pages that it links to."""
    pages = {f"/p{number}": f"<title>Page {number}</title>about topic{number}" for number in range(count)}
    return {"/": anchors(*pages), **pages}


@implementer(ICollectorWrapper)
class Bench:
    """Puts a web in memory in place of each crawl's collector."""

    def __init__(self, pages, folder="state"):
        self.folder = folder
        self.web = webOf(pages)
        self.clock = self.web.clock
        self.daemon = None
        self.plugins = []

    def wrapCollector(self, collector):
        return self.web

    def restart(self, targets=(), options=None, **more):
        self.stop()
        self.daemon = WalkerDaemon(
            self.clock, self.folder, maxCrawls=1, makePlugins=lambda id: [self, *self.plugins], **more
        )
        for crawl in configuredIn(targets, options or {})[0]:
            self.daemon.declare(crawl)
        self.daemon.startService()
        return self.daemon.crawls

    def stop(self):
        if self.daemon:
            resultOf(self.daemon.stopService(), self.clock)
            self.daemon = None

    def create(self, **options):
        self.restart()
        return resultOf(self.daemon.create([HOME], options), self.clock)

    def tell(self, job, *command):
        resultOf(self.daemon.command(job, *command), self.clock)

    def edit(self, job, **options):
        resultOf(self.daemon.edit(job, {name.replace("_", "-"): value for name, value in options.items()}), self.clock)

    def until(self, moment):
        while (due := min((call.getTime() for call in self.clock.getDelayedCalls()), default=moment)) < moment:
            self.clock.advance(max(0, due - self.clock.seconds()))
        self.clock.advance(moment - self.clock.seconds())

    def serve(self, pages):
        self.web.resources.update(webOf(pages).resources)

    def wait(self, seconds):
        """Let time pass, and return the URLs that were requested meanwhile."""
        before = len(self.web.log)
        self.until(self.clock.seconds() + seconds)
        return [visit.url for _, visit in self.web.log[before:]]

    @property
    def starts(self):
        return [round(at) for at, visit in self.web.log if visit.url == HOME]
