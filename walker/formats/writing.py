"""The HTML templates of the concordance and the site map."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from walker._util.files import writeFile
from walker.model import urls
from walker.outputs.text import withoutControls

if TYPE_CHECKING:
    from jinja2 import Environment

__all__ = ["render", "writeFile"]


def render(template: str, **values: object) -> Iterator[str]:
    stream = _templates().get_template(template).stream(values)
    stream.enable_buffering(500)
    return map(withoutControls, stream)


@cache
def _templates() -> Environment:
    import jinja2

    loader = jinja2.PackageLoader("walker.formats")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["number"] = "{:,}".format
    environment.filters["path"] = lambda url: urls.readable(urls.pathAndQueryOf(url)) if urls.isWeb(url) else url
    environment.filters["href"] = lambda url: url if urls.isWeb(url) else "#"
    return environment
