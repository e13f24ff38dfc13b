"""Where a site says each word. It is drawn from the same text as search is."""

from walker.reports.concordance.occurrences import Occurrence, concordance
from walker.reports.concordance.words import Place, Word, vocabulary

__all__ = ["Occurrence", "Place", "Word", "concordance", "vocabulary"]
