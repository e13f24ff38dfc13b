"""The documented examples pass mypy as it comes, without its plugin for zope.interface."""

import re
import sys
import textwrap
from pathlib import Path

import pytest

from tests.support.processes import ROOT, run

BLOCK = re.compile(r"^( *)\.\. code(?:-block)?:: python\n((?:\1 +:.*\n)*)((?:\1 +.*\n|\n)+)", re.MULTILINE)
PARTS = """
from twisted.internet import reactor
import walker

walker.WalkerSender(
    reactor,
    frontier=walker.CrawlFile("crawl.db"),
    collector=walker.HTTPCollector(reactor),
    parser=walker.LinkParser(),
    hosts=walker.SharedHosts(reactor),
)
walker.Request("POST", {"Accept": "text/plain"}, "text")
"""


@pytest.mark.slow
def test_theExamplesPassPlainMypy():
    Path("parts.py").write_text(PARTS)
    for page in (ROOT / "README.rst", *ROOT.glob("docs/**/*.rst")):
        for number, (_, options, code) in enumerate(BLOCK.findall(page.read_text())):
            name = "mine" if "class NoArchives" in code else f"{page.stem.replace('-', '_')}_{number}"
            if "scrapy" not in code and "not-run" not in options:
                Path(f"{name}.py").write_text(textwrap.dedent(code))
    Path("mypy.ini").write_text("[mypy]\nfollow_imports = silent\n")
    files = [*Path().glob("*.py"), *ROOT.glob("examples/*.py")]
    done = run(sys.executable, "-m", "mypy", *files, env={"MYPYPATH": str(ROOT)}, timeout=170)
    assert done.returncode == 0, done.stdout
