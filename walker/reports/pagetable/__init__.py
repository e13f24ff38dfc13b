"""A stored crawl as a table with a row for each URL, which ``walker pages`` prints and an audit reads."""

from walker.reports.pagetable.rows import COLUMNS, PageRow
from walker.reports.pagetable.selection import render, select
from walker.reports.pagetable.table import PageTable, readPages

__all__ = ["COLUMNS", "PageRow", "PageTable", "readPages", "render", "select"]
