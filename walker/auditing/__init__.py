"""
What is wrong with a site's pages for readers and search engines, from a stored crawl.

Each rule is an `IAuditRule` over an `AuditedSite`, which is the page table with a few more questions answered.
"""

from walker.auditing.auditing import readAudit
from walker.auditing.report import AuditReport, Issue
from walker.auditing.rule import PageRule
from walker.auditing.rules import RULES

__all__ = ["RULES", "AuditReport", "Issue", "PageRule", "readAudit"]
