"""
How each stage's time and memory grow with an awkward page: `growth [--size CHARACTERS] [--stage NAME] [WORD...]`.

Each shape goes through every stage at 1 and at 10 times the size, in a process of its own. Linear growth is 10, and
quadratic 100. The exit status is 1 if a stage grows over 25 times and takes over a second. Words choose shapes.
"""

import argparse
import gzip
import json
import os
import resource
import signal
import sys
import tempfile
import time
import traceback
from contextlib import chdir, suppress
from functools import partial

from benchmarks.support.measuring import printTable
from benchmarks.support.stages import HOME, stagesFor
from walker.errors import DownloadError
from walker.http.codings import Inflater
from walker.http.cookies import CookieJar
from walker.http.wire import ResponseReader
from walker.testing import Answer

MOST_GROWTH, NOTICEABLE, PATIENCE = 25, 1.0, 60
PAGE = "2024/05/page"  # a date makes the test for traps look at it


def fill(size, piece):
    """`piece` again and again, with a count in place of any ``#N``."""
    if "#N" not in piece:
        return piece * (size // len(piece))
    return "".join(piece.replace("#N", str(number)) for number in range(size // (len(piece) + 2)))


def repeating(*parts):
    """A shape. A part in a list is repeated, and all such parts together make up the size."""
    share = sum(isinstance(part, list) for part in parts)
    return lambda size: "".join(fill(size // share, *part) if isinstance(part, list) else part for part in parts)


HTML = {
    "dense paragraphs": repeating(["<p>x"]),
    "list of changes": repeating("<ul>", ["<li><b>Entry #N</b> was changed by <i>someone</i> today\n"]),
    "one long line": repeating("<p>", ["<i>word #N</i> "]),
    "one word again and again": repeating("<p>", ["a word "]),
    "one long word": repeating("<p>", ["ab1"]),
    "digits": repeating("<p>3.", ["1415926535"]),
    "spaces": repeating("<pre>a", [" "], "b", ["\n"], "c"),
    "punctuation": repeating("<p>", ["*_`[(-.\\"]),
    "Chinese": repeating("<p>", ["漢字語"]),
    "combining marks": repeating("<p>a", ["\u0301\u0323"]),
    "one hidden among many": repeating("<p hidden>x</p>", ["<b></b>"]),
    "roles": repeating(["<div role=note>x</div>"]),
    "nested elements": repeating(["<div>x"]),
    "nested quotes and lists": repeating(["<blockquote><ul><li>x"]),
    "nested tables": repeating(["<table><tr><td>x"]),
    "nested links": repeating(["<a href=#a#N><div>"], ["word "]),
    "nested headings": repeating(["<h1><div>"], ["word "]),
    "nested items": repeating(["<div itemscope itemprop=name itemtype=Product>"], ["word "]),
    "entities, deep": repeating("<div>" * 3000, ["a&amp;"]),
    "stray end tags, deep": repeating(["<div>"], ["</q>"]),
    "attributes of one tag": repeating("<p", [" a#N"], ">"),
    "attributes that look like tags": repeating("<a href=x", [" a#N='<a \"'"], ">"),
    "tags left open": repeating(["<a "], ["<!--"]),
    "after the end": repeating(["</html><p>x"]),
    "one wide row": repeating("<table><tr>", ["<td>x"], ["<tr><td>y"]),
    "spanning cells": repeating("<table>", ["<tr><td colspan=1000 rowspan=1000>x"]),
    "headings": repeating(["<h2 id=h#N>Part #N</h2>"]),
    "long heading, many sections": repeating("<h1 id='", ["i"], "'>", ["word "], "</h1>", ["<h2>#N</h2><p>word"]),
    "long title, many words": repeating("<title>", ["ti "], "</title><p>", ["word "]),
    "combining marks in a URL": repeating("<a href='http://a", ["\u0301\u0323"], ".test/'>", ["\u0301\u0323"]),
    "long title": repeating("<title>", ["word #N - "], "</title>", ["<a href=/gone>x</a>"]),
    "meta tags": repeating(["<meta name=robots content=r#N,noindex>"], ["<a href=?p#N>x</a>"]),
    "translations": repeating(["<link rel=alternate hreflang=l#N href=/l#N>"]),
    "JSON-LD": repeating('<script type="application/ld+json">', ['{"a":['], "</script>"),
    "dead anchors": repeating(["<p id=section-#N>x"], ["<a href=#section-x#N>x</a>"]),
    "broken links": repeating(["<a href=http://other.test/#N>x</a>"]),
    "long base": repeating("<base href='/", ["x"], "/'>", ["<a href=#N></a>"]),
    "long URL": repeating("<a href='/", ["a/../%41/"], "?", ["k#N=v&"], "'>x</a>"),
    "long host": repeating("<a href='http://", ["é#N漢"], ".test/'>x</a><a href='http://", ["a."], "test/'>"),
    "long text on many images": repeating("<img alt='", ["word "], "' srcset='", ["i.png, "], "'>"),
    "long refresh": repeating("<meta http-equiv=refresh content='0", [" "], "'><img srcset='a ", ["("], "'>"),
    "frames": repeating(["<iframe srcdoc='<a href=x>'></iframe>"]),
}
CSS = {
    "open brackets": repeating("a{b:url(x)}", ["("]),
    "open blocks": repeating("a{b:url(x)}", ["@font-face{"]),
    "escapes": repeating(["a\\41 "], "url(", ["\\)"]),
    "comments and strings": repeating("url(x)", ["/*'"], ["'\n"]),
    "references": repeating(["a{b:url(i.png)}"]),
}
SITEMAPS = {
    "blank lines": repeating(HOME, ["\n"]),
    "entries": repeating("<urlset>", [f"<url><loc>{HOME}#N</loc></url>"]),
    "open tags": repeating("<urlset>", ["<loc href='"], ["<loc><![CDATA["]),
}
ROBOTS = {
    "rules": repeating("User-agent: *\n", ["Disallow: /*x#N*y\n"]),
    "wildcards": repeating("User-agent: *\nDisallow: /", ["*2"], "$"),
    "robots": repeating(["User-agent: walker\n"], ["Disallow: /x#N\n"]),
}
OTHERS = {
    "text/plain": repeating(["word #N\n"]),
    "application/json": repeating("[", ['{"a":#N},'], ["["], "]"),
    "application/rss+xml": repeating("<rss>", ["<item><title>#N</title></item>"], ["<item>"]),
}


def siteWith(path, body, contentType, edition):
    home = f"<title>Home</title><p>A word <a href=2024/05/>May</a><a href={PAGE}>x</a><link rel=stylesheet href=s.css>"
    site = {HOME: home, HOME + "2024/05/": "<a href=page>word</a>", HOME + PAGE: "<p>A word"}
    if edition:  # changed in the middle and at the end, for a diff
        body = body[: len(body) // 2] + body[len(body) // 2 :].replace("1", "7").replace("x", "z") + " more"
    return site | {HOME + path: Answer(body, headers={"Content-Type": contentType})}


def served(path, contentType, shape):
    return lambda size: stagesFor(*(siteWith(path, shape(size), contentType, edition) for edition in (0, 1)))


def inflating(coding, make):
    def inflate(data):
        inflater = Inflater(coding, 2**25)
        with suppress(DownloadError):
            for start in range(0, len(data), 2**16):
                sum(map(len, inflater.feed(data[start : start + 2**16])))

    return lambda size: {"decoding": partial(inflate, make(size))}


def receiving(shape):
    def receive(data):
        reader, jar = ResponseReader(), CookieJar(time.time)
        with suppress(DownloadError):
            for start in range(0, len(data), 1400):
                reader.feed(data[start : start + 1400])
            for cookie in reader.head.headers.getAll("set-cookie") if reader.head else ():
                jar.receive(HOME, cookie)

    return lambda size: {"HTTP": partial(receive, b"HTTP/1.1 200 OK\r\n" + shape(size).encode())}


SHAPES = {
    **{f"HTML: {name}": served(PAGE, "text/html", shape) for name, shape in HTML.items()},
    **{f"CSS: {name}": served("s.css", "text/css", shape) for name, shape in CSS.items()},
    **{f"sitemap: {name}": served("sitemap.xml", "text/xml", shape) for name, shape in SITEMAPS.items()},
    **{f"robots.txt: {name}": served("robots.txt", "text/plain", shape) for name, shape in ROBOTS.items()},
    **{name: served(PAGE, name, shape) for name, shape in OTHERS.items()},
    "gzip: empty members": inflating("gzip", lambda size: gzip.compress(b"") * (size // 20)),
    "gzip: nested": inflating("gzip, gzip", lambda size: gzip.compress(gzip.compress(b"x") + bytes(size * 100))),
    "HTTP: small chunks": receiving(repeating("Transfer-Encoding: chunked\r\n\r\n", ["1\r\nx\r\n"])),
    "HTTP: folded header": receiving(repeating("A: b", ["\r\n "], "\r\n\r\n")),
    "HTTP: cookie dates": receiving(repeating("Set-Cookie: a=b", ["; Expires=1 1 1"], "\r\n\r\n")),
}


def measure(shape, size, only):
    """The CPU seconds of each stage, and the megabytes that they added to the process at most."""
    reading, writing = os.pipe()
    if child := os.fork():
        os.close(writing)
        with open(reading) as pipe:
            outcome = json.load(pipe)
        os.waitpid(child, 0)
        return outcome
    seconds, start = {}, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    signal.signal(signal.SIGPROF, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name, stage in shape(size).items():
            if only and name not in only:
                continue
            before = time.process_time()
            try:
                signal.setitimer(signal.ITIMER_PROF, PATIENCE)
                stage()
                seconds[name] = time.process_time() - before
            except BaseException:
                print(f"{name} failed: {traceback.format_exc(-3)[-900:]}", file=sys.stderr)
                seconds[name] = float("inf")
    with open(writing, "w") as pipe:
        json.dump([seconds, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - start) / 1024], pipe)
    os._exit(0)


def main(arguments):
    parser = argparse.ArgumentParser("growth")
    parser.add_argument("--size", type=int, default=20_000)
    parser.add_argument("--stage", action="append")
    parser.add_argument("words", nargs="*")
    given, rows, faults = parser.parse_args(arguments), [], []
    with tempfile.TemporaryDirectory() as folder, chdir(folder):  # so that no stage pays for imports
        for stage in SHAPES["HTML: dead anchors"](100).values():
            stage()
    for name, shape in SHAPES.items():
        if not given.words or any(word in name for word in given.words):
            (small, _), (large, megabytes) = (measure(shape, times * given.size, given.stage) for times in (1, 10))
            if not large:
                continue
            growth = {stage: large[stage] / max(small[stage], 0.005) for stage in large}
            steepest, slowest = max(growth, key=growth.get), max(large, key=large.get)
            rows.append(
                [name, f"{growth[steepest]:.0f} ({steepest})", f"{large[slowest]:.2f} ({slowest})", f"{megabytes:.0f}"]
            )
            print(*rows[-1], sep="\t", file=sys.stderr, flush=True)
            faults += [
                f"{name}: {each}" for each in large if not (growth[each] <= MOST_GROWTH or large[each] < NOTICEABLE)
            ]
    printTable(["Shape", "Most growth", "Most seconds", "Megabytes"], rows)
    if faults:
        sys.exit("\n".join(["Not linear:", *faults]))
