"""
What is broken, and where it is linked from.

A check is a plain crawl into a crawl file, then a follow-up, then a query:

* a `LinkGraph` reads what the file's pages refer to and what is known of each target;
* the `Checker` plugin requests what is not known yet (assets, external links, last tries) and keeps the
  answers in tables of their own, so that the crawl itself is just what ``walker crawl`` would have made;
* `judging` turns a graph into findings. It sees sets and never an order, so neither does its result.
"""

from walker.formats.listing import Referrer
from walker.linkcheck.baseline import Baseline
from walker.linkcheck.findings import Finding
from walker.linkcheck.report import Report
from walker.linkcheck.reporting import readFindings

__all__ = ["Baseline", "Finding", "Referrer", "Report", "readFindings"]
