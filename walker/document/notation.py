"""What HTML's conventions for struck and raised text, formulas, highlighted code and numbered lists mean."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice

from walker.document.reading import collapse
from walker.document.tree import Element

_STRUCK_STYLE = re.compile(r"text-decoration[\w-]*+\s*:[^;]{0,100}line-through")
_STRUCK_CLASSES = frozenset({"line-through", "text-decoration-line-through", "strike", "strikethrough"})
_ALIGNED = re.compile(r"vertical-align\s*:\s*(sup|sub)")
_LANGUAGE = re.compile(r"(?<!\S)(?:language-|lang-|highlight-(?:source-)?|brush: ?|(?:sourceCode|code) )([\w+#-]+)")
_NO_LANGUAGE = ("default", "none", "text", "plain", "plaintext")
_GUTTER = re.compile(r"line-?n(?:o|um)|gutter|blob-num|(?<![a-z])lnt?(?![a-z])", re.IGNORECASE)
_DIGITS = re.compile(r"[\d\s]*+")
_INTEGER = re.compile(r"\s*(-?[0-9]{1,9})")
#: How TeX writes each MathML element, given its children.
_TEX = {
    **dict.fromkeys(["msup", "mover"], "{0}^{1}"),
    **dict.fromkeys(["msub", "munder"], "{0}_{1}"),
    **dict.fromkeys(["msubsup", "munderover"], "{0}_{1}^{2}"),
    "mfrac": r"\frac{0}{1}",
    "mroot": r"\sqrt[{1}]{0}",
}
_DEEPEST_FORMULA = 50
_ROMAN = list(
    zip((1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1), "m cm d cd c xc l xl x ix v iv i".split(), strict=True)  # noqa: SIM905
)


def isStruck(element: Element) -> bool:
    """Whether its tag, its style or a conventional class puts a line through it."""
    if element.tag in ("del", "s", "strike") or _STRUCK_STYLE.search(element.get("style", "")):
        return True
    return not _STRUCK_CLASSES.isdisjoint(element.get("class", "").split())


def scriptOf(element: Element) -> str:
    """``sup`` or ``sub`` if its tag or its style raises or lowers it, and otherwise nothing."""
    if element.tag in ("sup", "sub"):
        return str(element.tag)
    aligned = _ALIGNED.search(element.get("style", ""))
    return aligned[1] if aligned else ""


def formulaIn(math: Element) -> str:
    """A ``math`` element as TeX: its author's own, if it has that."""
    sources = (each.text for each in math.iter("annotation") if "tex" in each.get("encoding", "").lower())
    return collapse(next(sources, None) or math.get("alttext") or _asTeX(math, 0))


def _asTeX(element: Element, depth: int) -> str:
    if depth == _DEEPEST_FORMULA or not len(element):
        return "".join(map(str, element.itertext()))
    parts = [_asTeX(child, depth + 1) for child in element.iterchildren("*") if "annotation" not in str(child.tag)]
    if (pattern := _TEX.get(str(element.tag))) and len(parts) == pattern.count("{"):
        return pattern.format(*(f"{{{part}}}" for part in parts))
    text = {"mtr": " & ", "mtable": r" \\ "}.get(str(element.tag), "").join(parts)
    return rf"\sqrt{{{text}}}" if element.tag == "msqrt" else text


def drawingsOf(root: Element) -> Iterator[Element]:
    """The elements that only draw a formula which stands beside them as MathML."""
    for math in root.iter("math"):
        for holder in (math, *islice(math.iterancestors(), 1)):
            beside = (holder.getprevious(), holder.getnext())
            yield from (each for each in beside if each is not None and each.get("aria-hidden") == "true")


def languageOf(block: Element) -> str:
    """The language of a ``pre``. Highlighters name it on the ``code`` inside, on the ``pre``, or on a wrapper."""
    for element in (*block.iterchildren("code"), block, *islice(block.iterancestors(), 2)):
        named = element.get("data-lang") or element.get("data-language")
        if found := _LANGUAGE.search(f"lang-{named}" if named else element.get("class", "")):
            return "" if found[1].lower() in _NO_LANGUAGE else found[1].lower()
    return ""


def isLineNumber(element: Element) -> bool:
    """Whether a highlighter has added it to number the lines of some code."""
    isNamed = _GUTTER.search(element.get("class", ""))
    return bool(isNamed) and all(_DIGITS.fullmatch(str(text)) for text in element.itertext())


def labelsOf(listing: Element) -> dict[Element, str]:
    """The number or letter that a browser shows beside each item of a list. It is empty in a ``ul``."""
    items = [child for child in listing.iterchildren("*") if next(child.iter("li"), None) is not None]
    items = [item for item in items if item.tag not in ("ul", "ol") and "hidden" not in item.attrib]
    if listing.tag != "ol":
        return dict.fromkeys(items, "")
    step = -1 if "reversed" in listing.attrib else 1
    labels, number = {}, _integer(listing.get("start"), len(items) if step < 0 else 1)
    for item in items:
        number = _integer(item.get("value"), number)
        labels[item] = _spelt(number, item.get("type") or listing.get("type") or "1")
        number += step
    return labels


def _integer(text: str | None, default: int) -> int:
    found = _INTEGER.match(text or "")
    return int(found[1]) if found else default


def _spelt(number: int, kind: str) -> str:
    if kind not in ("a", "A", "i", "I") or not 0 < number < 4000:
        return str(number)
    label = ""
    if kind in "iI":
        for value, numeral in _ROMAN:
            count, number = divmod(number, value)
            label += numeral * count
    while number:
        number, letter = divmod(number - 1, 26)
        label = chr(ord("a") + letter) + label
    return label.upper() if kind.isupper() else label
