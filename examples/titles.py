"""Print each page's title: python titles.py URL"""

import sys

import walker

for page in walker.crawl(sys.argv[1:], settings=walker.Settings(maxDepth=3)):
    print(page.url, repr(page.title))
