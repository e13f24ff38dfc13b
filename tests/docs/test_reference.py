"""The README and the generated reference. `make docs` checks the other pages' markup and links."""

import re
import sys
from importlib import import_module
from importlib.util import find_spec

import pytest
from docutils import nodes
from docutils.core import publish_doctree

from tests.support.processes import ROOT, TWISTD, require, run, walker
from walker.cli.main import COMMANDS

PUBLIC_MODULES = ["walker", "walker.interfaces", "walker.errors", "walker.testing", "walker.tap"]


def test_theREADMEIsPlainReStructuredTextAndItsLinksExist():
    tree = publish_doctree((ROOT / "README.rst").read_text(), settings_overrides={"halt_level": 2})
    links = [node.get("refuri") or node.get("uri") or "" for node in tree.findall(nodes.Element)]
    assert [link for link in links if "://" not in link and not (ROOT / link.partition("#")[0]).exists()] == []


@pytest.mark.slow
def test_theReferenceHasEveryPublicNameAndOption(tmp_path):
    require(find_spec("sphinx") and find_spec("furo"), "Sphinx")
    pages = sorted(ROOT.glob("docs/reference/*.rst"))
    assert run(sys.executable, "-m", "sphinx", "-b", "text", ROOT / "docs", tmp_path, *pages).returncode == 0
    reference = "".join(page.read_text() for page in tmp_path.glob("reference/*.txt"))

    names = [f"{module}.{name}" for module in PUBLIC_MODULES for name in import_module(module).__all__]
    helps = run(TWISTD, "walker", "--help").stdout + walker("check", "--help-all").stdout
    options = re.findall(r"^  (--[\w-]+)", helps, re.MULTILINE)
    assert {"--listen", "--baseline", "--max-depth"} <= set(options)
    entries = [*names, *options, *(f"walker {command}" for command in COMMANDS)]
    assert [each for each in entries if not re.search(rf"^(\w+ )*{each}(?![\w-])", reference, re.MULTILINE)] == []
    assert "%(default)s" not in reference
    assert "allowLink(link: Link, page: Page) -> bool | Refusal" in reference


@pytest.mark.parametrize("module", PUBLIC_MODULES)
def test_everyPublicNameExists(module):
    exporter = import_module(module)
    assert [getattr(exporter, name).__name__ for name in exporter.__all__] == list(exporter.__all__)
