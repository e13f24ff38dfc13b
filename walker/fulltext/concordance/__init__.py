"""The concordance. Where a site says each word. It is drawn from the same text as search is."""

from walker.fulltext.concordance.occurrences import Occurrence, concordance
from walker.fulltext.concordance.words import Place, Word, vocabulary

__all__ = ["Occurrence", "Place", "Word", "concordance", "vocabulary"]
