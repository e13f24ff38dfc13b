"""HTML pages, from the templates in ``templates/``. Every value is escaped."""

from __future__ import annotations

from base64 import b64encode
from collections import Counter
from collections.abc import Iterator
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import TYPE_CHECKING

from walker.formats.listing import Listing, counted, legible, reachOf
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
    """A report spells control characters out, since one may be why a link is broken."""
    environment = _templates().overlay(finalize=lambda value: forTerminal(value) if type(value) is str else value)
    counts = Counter(group.kind for group, _ in listing.entries())
    return environment.get_template("report.html").render(listing=listing, counts=counts)


@cache
def _templates() -> Environment:
    import jinja2

    loader = jinja2.PackageLoader("walker.formats")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    # A page's policy lets only this script run.
    script = files(__package__).joinpath("templates/filter.js").read_text("utf-8")
    scriptHash = f"'sha256-{b64encode(sha256(script.encode()).digest()).decode()}'"
    environment.globals.update(script=script, scriptHash=scriptHash, counted=counted, reachOf=reachOf)
    environment.filters["legible"] = legible
    environment.filters["number"] = "{:,}".format
    environment.filters["path"] = lambda url: urls.readable(urls.pathAndQueryOf(url)) if urls.isWeb(url) else url
    environment.filters["href"] = lambda url: url if urls.isWeb(url) else "#"
    # A folder that was given no address is crawled at a .invalid one.
    environment.tests["visitable"] = lambda url: urls.isWeb(url) and not urls.hostnameOf(url).endswith(".invalid")
    return environment
