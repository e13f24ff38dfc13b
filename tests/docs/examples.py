"""
Follows a page of the manual as its reader would. docs/contributing.rst gives the rules for whoever writes one.

Each port from 8000 to 8099 on a page is replaced by a free one.
"""

import functools
import os
import re
import subprocess
import sys
import textwrap
from contextlib import ExitStack
from pathlib import Path

from benchmarks.support.nginx import freePort, waitForPort
from tests.support.processes import run

_BLOCK = re.compile(r"^( *)\.\. code(?:-block)?:: (\w+)\n((?:\1 +:.*\n)*)((?:\1 +.*\n|\n)+)", re.MULTILINE)
_COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
_PORT = re.compile(r"\b80\d\d\b")


class Reader(ExitStack):
    """Someone at a shell in the current folder. Leaving the ``with`` ends what was started in the background."""

    def __init__(self):
        super().__init__()
        self.folder = Path.cwd()
        self.environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        self.portFor = functools.cache(lambda port: freePort())
        self.status = 0
        self.linesCompared = 0

    def follow(self, page):
        for _, language, options, body in _BLOCK.findall(page):
            body = textwrap.dedent(body).strip("\n") + "\n"
            if ":class: not-run" in options:
                continue
            if caption := re.search(r":caption: (\S+)$", options, re.MULTILINE):
                (self.folder / caption[1]).write_text(self._withPorts(body))
            elif language == "console":
                for command, shown in _COMMAND.findall(body):
                    self._enter(command, self._withPorts(shown))
            else:
                assert language not in ("python", "sh", "bash"), f"nothing runs this example:\n{body}"
        self._enter("true", "")

    def _withPorts(self, text):
        return _PORT.sub(lambda port: str(self.portFor(port[0])), text)

    def _enter(self, command, shown):
        if command == "echo $?":
            printed, self.status = f"{self.status}\n", 0
        else:
            assert self.status == 0, f"the page does not show that {self.last}"
            printed = self._start(command) if command.endswith("&") else self._run(command)
        lines = printed.splitlines()
        for line in filter(str.strip, shown.splitlines()):
            pattern = ".*".join(map(re.escape, re.split(r" ?\.\.\. ?", line)))
            assert any(re.fullmatch(pattern, each) for each in lines), f"{command} printed no {line!r}:\n{printed}"
            self.linesCompared += 1

    def _run(self, command):
        """The shell hands on its folder and its variables, so that ``cd`` and ``export`` work."""
        state = self.folder / ".shell"
        script = f"trap 'env -0 > \"{state}\"' EXIT\n{self._withPorts(command)}"
        done = run("bash", "-o", "pipefail", "-c", script, env=self.environment, cwd=self.folder)
        self.environment = dict(each.split("=", 1) for each in state.read_text().split("\0") if each)
        state.unlink()
        self.folder = Path(self.environment["PWD"])
        self.status = done.returncode
        self.last = f"{command} exits with {done.returncode}:\n{done.stderr}"
        return done.stdout + done.stderr

    def _start(self, command):
        script = "exec " + self._withPorts(command.removesuffix("&"))
        server = self.enter_context(subprocess.Popen(["bash", "-c", script], env=self.environment, cwd=self.folder))
        self.callback(server.terminate)
        waitForPort(self.portFor(_PORT.search(command)[0]))
        return ""
