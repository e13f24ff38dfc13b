import json
import os
import shutil
import struct
import zlib
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from tests.support.crawling import crawl
from tests.support.processes import require
from tests.support.servers import reply
from walker.render.renderer import Renderer


def requireBrowser():
    require(find_spec("playwright"), "Playwright")
    return require(shutil.which("chromium"), "Chromium")


def render(*targets, plugins=(), renderer=None, **settings):
    requireBrowser()
    return crawl(*targets, plugins=[*plugins, renderer or Renderer(tabs=2)], **settings)


def running(code, markup=""):
    """A page whose script may `show` some text and `link` to a URL."""
    return f"""<!doctype html><body>{markup}<script>
    const show = (text) => document.body.appendChild(document.createElement("p")).append(text);
    const link = (href) => document.body.insertAdjacentHTML("beforeend", `<a href="${{href}}">link</a>`);
    {code}
    </script>"""


def javascript(code, **headers):
    return reply(code, type="text/javascript", **headers)


def data(value, **headers):
    return reply(json.dumps(value), type="application/json", **headers)


def png(red, green, blue):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    head, pixels = struct.pack(">IIBBBBB", 1, 1, 8, 2, 0, 0, 0), zlib.compress(bytes([0, red, green, blue]))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", head) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")


def processes():
    """The parent and the command line of each process that is alive, by id."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            state, parent = (folder / "stat").read_text().rpartition(")")[2].split()[:2]
            if state != "Z":
                found[int(folder.name)] = int(parent), (folder / "cmdline").read_text().replace("\0", " ")
    return found


def descendants(pid=None):
    """The command line of each process below `pid`, or below this one, by id."""
    alive, family = processes(), [pid or os.getpid()]
    for member in family:
        family += [each for each, (parent, _) in alive.items() if parent == member]
    return {each: alive[each][1] for each in family[1:]}


def browserProcesses(pid=None):
    return {each: line for each, line in descendants(pid).items() if "chrom" in line or "run-driver" in line}
