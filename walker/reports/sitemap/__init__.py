"""The site map: the pages that a site has."""

from walker.reports.sitemap.map import SiteMap, sitemap
from walker.reports.sitemap.pages import MappedPage
from walker.reports.sitemap.tree import Branch

__all__ = ["Branch", "MappedPage", "SiteMap", "sitemap"]
