from importlib.util import find_spec

import pytest

from tests.support.crawling import HOME, crawl, walk
from tests.support.processes import require
from tests.support.servers import anchors, reply
from walker import CrawlFile, Page, diff, search
from walker.document import media, pdf
from walker.testing import Answer

HEADERS = {"Content-Type": "application/pdf"}


@pytest.fixture(autouse=True)
def extra():
    require(find_spec("pypdfium2"), "pypdfium2")


def document(*lines, padding=0):
    text = "BT /F 12 Tf 50 700 Td 14 TL " + " ".join(f"({line}) '" for line in lines) + " ET"
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        """<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents 4 0 R
        /Resources << /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >>
        /Annots [<< /Subtype /Link /Rect [0 0 9 9] /A << /S /URI /URI (behind#part) >> >>] >>""",
        f"<< /Length {len(text)} >>\nstream\n{text}\nendstream",
        "<< /Title (Price list) >>",
    ]
    body = "".join(f"{number} 0 obj\n{each}\nendobj\n" for number, each in enumerate(objects, 1))
    return f"%PDF-1.4\n%{'x' * padding}\n{body}trailer\n<< /Root 1 0 R /Info 5 0 R >>\n%%EOF".encode()


def test_aLargeOneIsReadAndItsLinksAreFollowed(serve):
    body = document("Prices", "A kettle costs less than a", "teapot does.", padding=2**21)
    site = serve({"/": anchors("a.pdf"), "/a.pdf": reply(body, type="application/pdf"), "/behind": ""})
    results = crawl(site.url).results
    page = results["/a.pdf"].page
    assert (page.title, page.text) == ("Price list", "Prices\nA kettle costs less than a teapot does.")
    assert (page.links[0].fragment, results["/behind"].visit.parent) == ("part", page.url)


def test_searchAndDiffCoverIt():
    for price in (25, 35):
        pages = {"/": anchors("a.pdf"), "/a.pdf": Answer(document(f"A kettle is {price} euros"), headers=HEADERS)}
        walk({**pages, "*": ""}, frontier=CrawlFile("crawl.db", refresh=True))
    assert [edit.after for edit in diff("crawl.db").details[HOME + "a.pdf"]] == ["A kettle is 35 euros"]
    assert [hit.url for hit in search("crawl.db", "kettle").results] == [HOME + "a.pdf"]


def test_aDamagedOneIsEmpty():
    page = walk({"/": Answer(b"%PDF-1.4 nonsense", headers=HEADERS)}).results["/"].page
    assert (page.title, page.text, page.missingLinks) == (None, "", None)


def test_oneThatTakesTooLongSaysSo(monkeypatch):
    monkeypatch.setattr(pdf, "_MOST_SECONDS", 0.001)
    page = walk({"/": Answer(document("Tea"), headers=HEADERS)}).results["/"].page
    assert (page.text, page.missingLinks) == ("", "reading the PDF took over 0.001 s")


def test_withoutTheExtraItIsAnyOtherFile(monkeypatch):
    monkeypatch.setattr(media, "canReadPDF", lambda: False)
    assert Page(HOME, 200, HEADERS, document("Tea")).text == ""
