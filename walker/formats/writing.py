"""Writing the concordance and the site map to files."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

from walker.errors import WalkerError
from walker.model import urls

if TYPE_CHECKING:
    from jinja2 import Environment

_NOT_FOR_HTML = re.compile(r"[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def writeFile(path: str | os.PathLike[str], pieces: Iterable[str]) -> None:
    """The file appears whole or not at all, since a web server may be serving it."""
    isSpecial = os.path.exists(path) and not os.path.isfile(path)
    final = os.fspath(path) if isSpecial else os.path.realpath(path)
    draft = final if isSpecial else f"{final}.{os.getpid()}.part"
    try:
        with open(draft, "w", encoding="utf-8", errors="replace", newline="") as file:
            file.writelines(pieces)
        if not isSpecial:
            with suppress(FileNotFoundError):
                os.chmod(draft, os.stat(final).st_mode & 0o777)
            os.replace(draft, final)
    except OSError as error:
        raise WalkerError(f"cannot write {os.fspath(path)}: {error.strerror}") from None
    finally:
        if not isSpecial:
            with suppress(OSError):
                os.unlink(draft)


def render(template: str, **values: object) -> Iterator[str]:
    stream = _templates().get_template(template).stream(values)
    stream.enable_buffering(500)
    return (_NOT_FOR_HTML.sub("\ufffd", piece) for piece in stream)


@cache
def _templates() -> Environment:
    import jinja2

    loader = jinja2.PackageLoader("walker.formats")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["number"] = "{:,}".format
    environment.filters["path"] = lambda url: urls.readable(urls.pathAndQueryOf(url)) if urls.isWeb(url) else url
    environment.filters["href"] = lambda url: url if urls.isWeb(url) else "#"
    return environment
