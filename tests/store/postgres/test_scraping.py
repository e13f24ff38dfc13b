import json
import time
from pathlib import Path

from benchmarks.support.shop import shopPages
from tests.store.postgres.support import snapshotOf
from tests.support.processes import ROOT, recordsIn, waitFor
from tests.support.servers import reply


def test_theStoreAndTheFilesHaveEachItemOnceAfterAWorkerIsKilled(url, serve, startWorker):
    def answer(hit):
        time.sleep(0.01)
        return pages.get(hit.path) or reply(json.dumps({"price": json.loads(hit.body)["sku"]}), type="application/json")

    pages = shopPages(200)
    shop = serve({"*": answer})
    options = [shop.url + "index.html", "--no-links", "--plugin", f"{ROOT}/examples/shop.py:Shop"]
    options += ["--store", url, "--lease-time", 2]
    doomed = startWorker(*options, "--items", "doomed.jsonl")
    waitFor(lambda: shop.hits)
    others = [startWorker(*options, "--items", f"{number}.jsonl") for number in range(2)]
    waitFor(lambda: len(shop.hits) > 150)
    doomed.kill()
    assert [worker.wait() for worker in others] == [0, 0]
    with snapshotOf(url, "crawl.db") as stored:
        items = sorted(stored.items(), key=lambda item: item["rank"])
    assert items == [{"rank": rank, "name": f"Item {rank}", "price": str(rank)} for rank in range(200)]
    assert startWorker(*options, "--items", "doomed.jsonl").wait() == 0
    written = [item for file in Path().glob("*.jsonl") for item in recordsIn(file)]
    assert sorted(written, key=lambda item: item["rank"]) == items
