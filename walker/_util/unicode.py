"""Unicode normalisation."""

from __future__ import annotations

import unicodedata
from typing import Literal

_PIECE = 500


def normalized(form: Literal["NFC", "NFD", "NFKC", "NFKD"], text: str) -> str:
    """Normalise a word. A very long one is done in pieces, since sorting combining marks takes quadratic time."""
    return "".join([unicodedata.normalize(form, text[start : start + _PIECE]) for start in range(0, len(text), _PIECE)])
