"""
The link check: what is broken, and where it is linked from.

A check is a plain crawl into a crawl file, then a follow-up, then a report:

* `CheckedSite` has every URL that the crawl's `Site` refers to, with what is known of it.
* The `Checker` plugin requests what is not known yet: assets, external links and last tries. It keeps the replies in
  tables of their own, so the crawl stays just what ``walker crawl`` would have made.
* A `Judge` turns the replies into findings, and an `Assessment` adds what the check could not see.
"""

from walker.formats.listing import Referrer
from walker.linkcheck.baseline import Baseline
from walker.linkcheck.findings import Finding, Report
from walker.linkcheck.replies import NOT_REACHED
from walker.linkcheck.reporting import NOT_REQUESTED, concludeRun, readFindings

__all__ = ["NOT_REACHED", "NOT_REQUESTED", "Baseline", "Finding", "Referrer", "Report", "concludeRun", "readFindings"]
