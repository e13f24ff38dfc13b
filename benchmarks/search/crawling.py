import os

from benchmarks.support.measuring import WALKER, measure
from benchmarks.support.nginx import nginx


def crawlInto(store, root, start="index.html"):
    with nginx(root) as origin:
        measure([WALKER, "crawl", f"{origin}/{start}", "--store", store, "--output", os.devnull])
    return store
