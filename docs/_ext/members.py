"""What autodoc shows of a class: the interfaces that it provides in place of their methods, and tidy signatures."""

import re
import sys

from sphinx.application import Sphinx
from zope.interface import implementedBy
from zope.interface.interface import InterfaceClass

import walker.interfaces

_REPRS = {r"<InterfaceClass [\w.]+\.(\w+)>": r"\1", "<factory>": "..."}


def interfacesOf(cls: type) -> list[InterfaceClass]:
    return [each for each in implementedBy(cls) if each.__name__ in walker.interfaces.__all__]


def skipMember(app: Sphinx, what: str, name: str, member: object, skip: bool, options: object) -> bool | None:
    className = getattr(member, "__qualname__", "").rpartition(".")[0]
    owner = getattr(sys.modules.get(getattr(member, "__module__", "")), className, None)
    isOfAnInterface = isinstance(owner, type) and any(name in each for each in interfacesOf(owner))
    return isOfAnInterface or name.startswith("test_") or None


def describe(app: Sphinx, what: str, name: str, member: type, options: object, lines: list[str]) -> None:
    if what == "class" and (interfaces := interfacesOf(member)):
        lines += ["", "Provides " + ", ".join(f"`~walker.interfaces.{each.__name__}`" for each in interfaces) + ".", ""]
    elif lines and lines[0].startswith("Alias for field number"):  # a named tuple's own docstring
        lines.clear()


def tidySignature(app: Sphinx, what: str, name: str, member: object, options: object, *parts: str | None) -> tuple:
    """Sphinx cannot lay out a signature with a ``repr`` in it that is not valid Python."""
    for pattern, replacement in _REPRS.items():
        parts = tuple(part and re.sub(pattern, replacement, part) for part in parts)
    return parts


def setup(app: Sphinx) -> None:
    app.connect("autodoc-skip-member", skipMember)
    app.connect("autodoc-process-docstring", describe)
    app.connect("autodoc-process-signature", tidySignature)
