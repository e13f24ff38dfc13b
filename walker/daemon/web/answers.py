"""Helpers that read a request and write its response."""

from __future__ import annotations

import json
from collections.abc import Collection
from functools import cache
from importlib.resources import files

from twisted.web.server import Request
from werkzeug.exceptions import NotFound

from walker.errors import UsageError
from walker.outputs.text import jsonLine

_EXTENSIONS = {"text": "txt", "tree": "txt", "markdown": "md", "junit": "xml"}
_DOWNLOAD_TYPES = {"json": "application/json", "csv": "text/csv; charset=utf-8"}
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


def bodyOf(request: Request) -> bytes:
    if request.content is None:
        return b""
    request.content.seek(0)
    return bytes(request.content.read())


def fieldsOf(request: Request, known: Collection[str]) -> dict[str, object]:
    try:
        fields = json.loads(bodyOf(request))
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise UsageError('the body must be a JSON object, such as {"urls": ["https://example.org/"]}')
    if unknown := sorted(fields.keys() - known):
        raise UsageError(f"unknown field {unknown[0]!r}: the body takes {' and '.join(known)}")
    return fields


def parametersOf(request: Request) -> dict[str, str]:
    given = request.args or {}
    return {name.decode(errors="replace"): each[-1].decode(errors="replace") for name, each in given.items()}


def asJSON(request: Request, value: object, status: int = 200) -> bytes:
    request.setResponseCode(status)
    return withType(request, "application/json", jsonLine(value).encode())


def asError(request: Request, status: int, message: str) -> bytes:
    return asJSON(request, {"error": message}, status)


def asFile(request: Request, name: str, format: str, body: bytes) -> bytes:
    """A download. A browser never shows it as one of the dashboard's pages."""
    request.setHeader("Content-Disposition", f'attachment; filename="{name}.{_EXTENSIONS.get(format, format)}"')
    return withType(request, _DOWNLOAD_TYPES.get(format, "text/plain; charset=utf-8"), body)


def withType(request: Request, contentType: str, body: bytes) -> bytes:
    request.setHeader("Content-Type", contentType)
    request.setHeader("Content-Length", str(len(body)))
    return body


def staticFile(request: Request, name: str) -> bytes:
    if name not in _staticFiles():
        raise NotFound
    return withType(request, f"{_TYPES[name.rpartition('.')[2]]}; charset=utf-8", _staticFiles()[name])


@cache
def _staticFiles() -> dict[str, bytes]:
    folder = files("walker.daemon.web").joinpath("static")
    return {file.name: file.read_bytes() for file in folder.iterdir() if file.name.rpartition(".")[2] in _TYPES}
