"""The site map: the pages that a site has."""

from walker.exporting.sitemap.map import SiteMap, sitemap
from walker.exporting.sitemap.pages import MappedPage
from walker.exporting.sitemap.tree import Branch

__all__ = ["Branch", "MappedPage", "SiteMap", "sitemap"]
