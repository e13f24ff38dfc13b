"""Unicode normalisation."""

from __future__ import annotations

import unicodedata
from typing import Literal

_PIECE = 500


def normalized(form: Literal["NFC", "NFD", "NFKC", "NFKD"], text: str) -> str:
    """For words. A very long one is done in pieces, since the time to sort a run of combining marks is quadratic."""
    return "".join([unicodedata.normalize(form, text[start : start + _PIECE]) for start in range(0, len(text), _PIECE)])
