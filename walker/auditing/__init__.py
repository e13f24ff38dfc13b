"""The audit: what is wrong with a site's pages for readers and search engines, by rules over a stored crawl."""

from walker.auditing.auditor import RULES, readAudit
from walker.auditing.model import PageRule
from walker.auditing.report import AuditReport, Issue

__all__ = ["RULES", "AuditReport", "Issue", "PageRule", "readAudit"]
