"""What a site holds."""

from walker.reports.sitemap.map import SiteMap, sitemap
from walker.reports.sitemap.pages import MappedPage
from walker.reports.sitemap.tree import Branch

__all__ = ["Branch", "MappedPage", "SiteMap", "sitemap"]
