import os

from benchmarks.support.measuring import WALKER, measure
from benchmarks.support.nginx import nginx


def crawlInto(store, root, start="index.html", program=WALKER):
    with nginx(root) as origin:
        measure([program, "crawl", f"{origin}/{start}", "--store", store, "--output", os.devnull])
    return store
