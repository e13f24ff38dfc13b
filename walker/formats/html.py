"""HTML pages, from the templates in ``templates/``. Every value is escaped."""

from __future__ import annotations

from base64 import b64encode
from collections import Counter
from collections.abc import Iterator
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import TYPE_CHECKING

from walker.formats.listing import Listing, counted, reachOf
from walker.model import urls
from walker.outputs.text import forTerminal, withoutControls

if TYPE_CHECKING:
    from jinja2 import Environment


def render(template: str, **values: object) -> Iterator[str]:
    """Yield a page in pieces, so that a large one need not be held in memory."""
    stream = _templates().get_template(template).stream(values)
    stream.enable_buffering(500)
    return map(withoutControls, stream)


def asHTML(listing: Listing) -> str:
    """A report as one self-contained page, whose policy lets only its own script and style run."""
    style, script = (files(__package__).joinpath(f"templates/report.{end}").read_text("utf-8") for end in ("css", "js"))
    # A report spells control characters out, since one may be why a link is broken.
    environment = _templates().overlay(finalize=lambda value: forTerminal(value) if type(value) is str else value)
    return environment.get_template("report.html").render(
        listing=listing,
        counted=counted,
        reachOf=reachOf,
        counts=Counter(group.kind for group, _ in listing.entries()),
        style=style,
        script=script,
        policy=f"default-src 'none'; base-uri 'none'; style-src {_hashOf(style)}; script-src {_hashOf(script)}",
    )


@cache
def _templates() -> Environment:
    import jinja2

    loader = jinja2.PackageLoader("walker.formats")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["number"] = "{:,}".format
    environment.filters["path"] = lambda url: urls.readable(urls.pathAndQueryOf(url)) if urls.isWeb(url) else url
    environment.filters["href"] = lambda url: url if urls.isWeb(url) else "#"
    # A folder that was given no address is crawled at a .invalid one.
    environment.tests["visitable"] = lambda url: urls.isWeb(url) and not urls.hostnameOf(url).endswith(".invalid")
    return environment


def _hashOf(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
