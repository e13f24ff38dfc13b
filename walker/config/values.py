"""Option values as people write them. Each function raises ``ValueError`` with what it expected."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Callable, Iterable

_NUMBER = r"(\d+(?:\.\d*)?|\.\d+)"
_SECONDS = {"": 1, "ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_BYTES = {"": 1, "b": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgt", 1)
    for suffix, base in (("", 1000), ("b", 1000), ("ib", 1024))
}
_FORMATS = re.compile("csv|dot|gz|html|json|markdown|parquet|pdf|sarif|tsv|wacz|warc|xlsx?|xml|ya?ml|zip")
VARIABLE = re.compile(r"\$\{(\w+)\}")


def count(text: str) -> int:
    if not re.fullmatch(r"[0-9][0-9_]{0,17}", text.strip()):
        raise ValueError(f"expects a whole number, not {text!r}")
    return int(text.strip().replace("_", ""))


def countOrAuto(text: str) -> int | str:
    try:
        return "auto" if text.strip().lower() == "auto" else count(text)
    except ValueError:
        raise ValueError(f"expects a whole number or auto, not {text!r}") from None


def number(text: str) -> float:
    return _quantity(text, {"": 1}, "a number")


def duration(text: str) -> float:
    return _quantity(text, _SECONDS, "a time such as 30, 90s, 5m or 24h")


def size(text: str) -> int:
    return int(_quantity(text, _BYTES, "a size such as 50000, 10MB or 10MiB"))


def words(text: str) -> list[str]:
    return text.replace(",", " ").split()


def path(text: str) -> str:
    """An absolute path, because a daemon changes its folder before it opens anything."""
    if not text.strip() or "\0" in text:
        raise ValueError("expects a file name")
    return text if text == "-" else os.path.abspath(os.path.expanduser(text))


def formatOf(path: str) -> str | None:
    """The format that a file's ending names, if it is a well-known one."""
    ending = os.path.splitext(path)[1][1:].lower()
    return {"md": "markdown", "htm": "html"}.get(ending, ending if _FORMATS.fullmatch(ending) else None)


def pair(separator: str, shape: str) -> Callable[[str], tuple[str, str]]:
    def split(text: str) -> tuple[str, str]:
        name, found, value = text.partition(separator)
        if not found or not name.strip():
            raise ValueError(f"expects {shape}")  # without the value, which may be a secret
        return name.strip(), value.strip() if separator == ":" else value

    return split


def fromEnvironment(text: str) -> str:
    def lookUp(variable: re.Match[str]) -> str:
        if variable[1] not in os.environ:
            raise ValueError(f"uses {variable[0]}, which is not set")
        return os.environ[variable[1]]

    return VARIABLE.sub(lookUp, text)


def _quantity(text: str, units: dict[str, float] | dict[str, int], expected: str) -> float:
    found = re.fullmatch(rf"{_NUMBER}\s*([a-z]*)", text.strip().lower(), re.ASCII)
    if not found or found[2] not in units or math.isinf(amount := float(found[1]) * units[found[2]]):
        raise ValueError(f"expects {expected}, not {text!r}")
    return amount


def didYouMean(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown `name`, if one of `known` is close to it."""
    import difflib

    # Dashes would make any two options alike.
    typed, names = name.lstrip("-"), {each.lstrip("-"): each for each in known}
    close = difflib.get_close_matches(typed, names, 1, 0.7) or [each for each in names if typed in each.split("-")]
    return f": did you mean {names[close[0]]}?" if close else ""
