"""The two ways to make an `IAuditRule`: from a function of the site, and as a class that looks at one page."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from zope.interface import implementer

from walker.auditing.site import AuditedSite
from walker.interfaces import IAuditRule
from walker.model.page import Page

SEVERITIES = ("error", "warning", "notice")


@implementer(IAuditRule)
@dataclass(frozen=True)
class Rule:
    """A built-in rule. `find` is given the site, and the `threshold` too if the rule has one."""

    name: str
    severity: str
    why: str
    remedy: str
    find: Callable[..., Iterable[tuple[str, str]]]
    threshold: float | None = None
    #: ``bytes``, ``seconds`` or ``count``.
    unit: str = "count"

    def audit(self, site: AuditedSite) -> Iterable[tuple[str, str]]:
        return self.find(site) if self.threshold is None else self.find(site, self.threshold)


@implementer(IAuditRule)
class PageRule:
    """The base of a rule that looks at one page at a time. Set the four attributes, and define `auditPage`."""

    name: str
    severity = "warning"
    why: str
    remedy: str

    def audit(self, site: AuditedSite) -> Iterator[tuple[str, str]]:
        return ((page.url, detail) for page in site.documents() for detail in self.auditPage(page) or ())

    def auditPage(self, page: Page) -> Iterable[str] | None:
        """A sentence for each thing that is wrong with an indexable HTML page."""
        raise NotImplementedError("a PageRule must define auditPage(page)")
