"""One page that needs nothing else. Its policy lets only its own script and style run."""

from __future__ import annotations

from base64 import b64encode
from collections import Counter
from hashlib import sha256
from importlib.resources import files

import jinja2
from markupsafe import Markup

from walker.formats.document import Document, counted, reachOf
from walker.model import urls
from walker.outputs.text import forTerminal
from walker.site.folders import NOWHERE


def render(document: Document) -> str:
    template, style, script = (
        files(__package__).joinpath(f"report.{ending}").read_text("utf-8") for ending in ("html", "css", "js")
    )
    environment = jinja2.Environment(autoescape=True, finalize=_visible, trim_blocks=True, lstrip_blocks=True)
    environment.tests["visitable"] = lambda url: urls.isWeb(url) and not url.startswith(NOWHERE)
    return environment.from_string(template).render(
        document=document,
        counted=counted,
        reachOf=reachOf,
        counts=Counter(group.kind for group, _ in document.entries()),
        style=Markup(style),
        script=Markup(script),
        policy=f"default-src 'none'; base-uri 'none'; style-src {_hashOf(style)}; script-src {_hashOf(script)}",
    )


def _visible(value: object) -> object:
    return forTerminal(value) if type(value) is str else value


def _hashOf(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
