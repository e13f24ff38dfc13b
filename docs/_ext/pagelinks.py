"""
Links from one page to another, such as ```the daemon <daemon.rst#restarts>`_``.

They are plain reStructuredText, so they work where a repository's files are shown. Here they are pointed at the
built pages, and ``make docs`` has ``walker check`` find those that lead nowhere.
"""

import re

from docutils import nodes
from sphinx.application import Sphinx

_PAGE = re.compile(r"^([\w./-]+)\.rst(?=#|$)")


def pointAtBuiltPages(app: Sphinx, document: nodes.document) -> None:
    for link in document.findall(nodes.reference):
        if _PAGE.match(link.get("refuri", "")):
            link["refuri"] = _PAGE.sub(r"\1.html", link["refuri"])
            link["internal"] = True


def setup(app: Sphinx) -> None:
    app.connect("doctree-read", pointAtBuiltPages)
