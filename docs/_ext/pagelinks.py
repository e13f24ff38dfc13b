"""
Links from one page to another, such as ```the daemon <daemon.rst#restarts>`_``.

They are plain reStructuredText, so they work where a repository's files are shown. Here they are pointed at the
built pages, and ``make docs`` has ``walker check`` find those that lead nowhere.
"""

import re

from docutils import nodes
from sphinx.application import Sphinx

_PAGE = re.compile(r"([\w./-]+/)?([\w-]+)\.rst(#.*)?")
_BUILT_AS = {"search": "searching"}


def pointAtBuiltPages(app: Sphinx, document: nodes.document) -> None:
    for link in document.findall(nodes.reference):
        if page := _PAGE.fullmatch(link.get("refuri", "")):
            folder, name, fragment = page.groups("")
            link["refuri"] = f"{folder}{_BUILT_AS.get(name, name)}.html{fragment}"
            link["internal"] = True


def setup(app: Sphinx) -> None:
    app.connect("doctree-read", pointAtBuiltPages)
