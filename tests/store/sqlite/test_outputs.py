import base64
import csv
import gzip
from pathlib import Path

import pytest
from warcio.archiveiterator import ArchiveIterator

from tests.support.crawling import HOME, crawl, walk
from tests.support.processes import WALKER, recordsIn, run
from tests.support.servers import anchors, reply, thenHangUp
from walker import CSVOutput, JSONLinesOutput, MirrorOutput, WARCOutput
from walker.errors import AbortCrawl
from walker.testing import Answer


def test_aRecordAndItsExtraFields():
    pages = {"/": Answer("<title>\x1b\x9b\u2028é</title><a href=f>File</a>", after=0.25)}
    pages["/f"] = Answer(b"\0\xff", headers={"Content-Type": "application/zip"})
    walk(pages, plugins=[JSONLinesOutput("out.jsonl", ["links", "headers", "text", "body"])])
    home, file = recordsIn(Path("out.jsonl"))
    assert home == {
        "url": HOME,
        "depth": 0,
        "parent": None,
        "kind": "target",
        "status": 200,
        "error": None,
        "detail": None,
        "location": None,
        "content_type": "text/html",
        "size": 41,
        "title": "\x1b\x9b é",
        "elapsed": 0.25,
        "fetched_at": "1970-01-01T00:00:00Z",
        "links": [
            {"url": HOME + "f", "fragment": "", "kind": "link", "raw": "f", "text": "File", "rel": "", "line": 1}
        ],
        "headers": {"content-type": "text/html"},
        "text": "File",
        "body": pages["/"].body,
    }
    assert base64.b64decode(file["body_base64"]) == b"\0\xff"
    assert Path("out.jsonl").read_text().replace("\n", "").isprintable()


def test_csvOpensInASpreadsheetAndHoldsNoFormula():
    titles = ["=1+1", "+a", "-a", "@a", 'é, "b"']
    pages = {"/": anchors(*range(5)) + "x" * 40_000} | {
        f"/{n}": f"<title>{title}</title>" for n, title in enumerate(titles)
    }
    walk(pages, plugins=[CSVOutput("out.csv", ["text"])])
    assert Path("out.csv").read_bytes().startswith(b"\xef\xbb\xbfurl,depth,")
    with open("out.csv", encoding="utf-8-sig", newline="") as file:
        home, *rows = csv.DictReader(file)
    assert [row["title"] for row in rows] == ["'=1+1", "'+a", "'-a", "'@a", 'é, "b"']
    assert len(home["text"]) < 32_767


@pytest.mark.parametrize("robots", [Answer(status=503), Answer(error="connect")])
def test_anOutputIsReplacedOnlyByARunThatStarts(robots):
    Path("out.jsonl").write_text("precious\n")
    walk({"/robots.txt": robots}, plugins=[JSONLinesOutput("out.jsonl")])
    assert Path("out.jsonl").read_text() == "precious\n"
    walk({"/": ""}, plugins=[JSONLinesOutput("out.jsonl")])
    assert len(recordsIn(Path("out.jsonl"))) == 1


@pytest.mark.parametrize("name", ["w.warc", "w.warc.gz"])
def test_warcKeepsTheBytesAsTheyCame(serve, name):
    packed, large = gzip.compress(anchors("chunked", "cut", "large", "mute").encode()), bytes(range(256)) * 2000
    site = serve(
        {
            "/": reply(packed, Content_Encoding="gzip", X_Name="caf\xe9"),
            "/chunked": b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n6\r\n1\r\na\r\n\r\n0\r\n\r\n",
            "/cut": thenHangUp(reply("x" * 9)[:-2]),
            "/large": reply(large, type="application/zip"),
            "/mute": thenHangUp(b""),
        }
    )
    crawl(site.url, plugins=[WARCOutput(name)], retries=0)
    records = {}
    with open(name, "rb") as file:
        for record in ArchiveIterator(file):
            path = (record.rec_headers["WARC-Target-URI"] or "").removeprefix(site.origin)
            body = (record.content_stream() if path == "/chunked" else record.raw_stream).read()
            records[record.rec_type, path] = record, body
    assert [records["response", path][1] for path in ("/", "/chunked", "/large")] == [packed, b"1\r\na\r\n", large]
    home = records["response", "/"][0]
    assert (home.rec_headers.protocol, home.http_headers["X-Name"]) == ("WARC/1.1", "caf\xe9")
    assert home.rec_headers["WARC-Payload-Digest"]
    assert records["request", "/"][0].http_headers["User-Agent"].startswith("walker/")
    assert records["response", "/cut"][0].rec_headers["WARC-Truncated"] == "disconnect"
    assert b"error: protocol" in records["metadata", "/mute"][1]
    assert run(Path(WALKER).with_name("warcio"), "check", name).returncode == 0


AWKWARD = [
    *(
        "/a",
        "/a/b",
        "/a/",
        "/a/index.html",
        "/a?q=/../..",
        "/a@q",
        "/a//b",
        "/..%2f..%2fout",
        "/%00",
        "/caf%C3%A9",
        "/caf%E9",
    ),
    *("/" + "x" * 300 + ".html", "/" + "x" * 301 + ".html", "/" + "/".join(f"{number:0100}" for number in range(50))),
]


@pytest.mark.parametrize("order", [1, -1])
def test_theMirrorKeepsEveryPageInsideItsFolder(order, tmp_path):
    walk({"*": lambda visit: visit.url}, [HOME + path[1:] for path in AWKWARD[::order]], plugins=[MirrorOutput("m")])
    files = {file.read_text().removeprefix(HOME[:-1]): file for file in tmp_path.rglob("*") if file.is_file()}
    assert sorted(files) == sorted(AWKWARD)
    names = {path: str(file.relative_to(tmp_path / "m/site.test")) for path, file in files.items()}
    assert [names[path] for path in ("/a", "/a/b", "/a/index.html", "/caf%C3%A9")] == [
        "a/@file",
        "a/b",
        "a/index.html",
        "café",
    ]


def test_theMirrorFollowsNoLinkOutOfItsFolder(tmp_path):
    Path("outside").mkdir()
    Path("m").mkdir()
    Path("m/site.test").symlink_to(tmp_path / "outside")
    with pytest.raises(AbortCrawl):
        walk({"/": "page"}, plugins=[MirrorOutput("m")])
    assert list(Path("outside").iterdir()) == []
