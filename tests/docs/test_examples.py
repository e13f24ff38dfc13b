"""The manual's examples work, and print what it says that they do."""

from pathlib import Path

import pytest

from tests.docs.examples import Reader
from tests.support.processes import ROOT

DOCS = ROOT / "docs"
SET_UP = DOCS / "recipes/index.rst"
#: A page is run if it is a recipe or uses the sample site.
PAGES = [
    page
    for page in sorted(DOCS.rglob("*.rst"))
    if page != SET_UP and (page.parent == SET_UP.parent or "//127.0.0.1:8000/" in page.read_text())
]


@pytest.fixture
def reader(serve, monkeypatch):
    """A reader in a clone. A request for any host but loopback would reach this proxy instead, and fail the test."""
    proxy = serve({})
    for name, value in {"http_proxy": proxy.url, "https_proxy": proxy.url, "no_proxy": "127.0.0.1"}.items():
        monkeypatch.setenv(name, value)
    for folder in ("docs", "examples"):
        Path(folder).symlink_to(ROOT / folder)
    with Reader() as reader:
        yield reader
    assert proxy.paths == []


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_aPagesExamplesWork(reader, page):
    text = page.read_text()
    if "http.server 8000" not in text:
        reader.follow(SET_UP.read_text())
    reader.follow(text)
    assert reader.linesCompared > 0


def test_thePagesForNewcomersAreRun():
    assert {"tutorial", "from-scrapy", "check-in-ci"} <= {page.stem for page in PAGES}


@pytest.mark.parametrize(
    ("block", "complaint"),
    [
        ("console\n\n   $ echo one two\n   one ... three\n", "printed no 'one ... three'"),
        ("console\n\n   $ false\n", "false exits with 1"),
        ("console\n\n   $ false\n   $ echo $?\n   2\n", "printed no '2'"),
        ("python\n\n   print()\n", "nothing runs this example"),
    ],
)
def test_aWrongExampleIsNoticed(reader, block, complaint):
    with pytest.raises(AssertionError, match=complaint):
        reader.follow(f".. code-block:: {block}")
