from tests.support.crawling import walk
from walker import CrawlFile
from walker.testing import Answer


def test_apacheGetsItsTagWithoutTheSuffix():
    def apache(visit):
        isKnown = '"2d-5f"' in dict(visit.request.headers).get("If-None-Match", "").split(", ")
        return (
            Answer(status=304, headers={"ETag": '"2d-5f"'})
            if isKnown
            else Answer("<p>", headers={"ETag": '"2d-5f-gzip"'})
        )

    statuses = [walk({"/": apache}, frontier=CrawlFile("a.db", refresh=True)).records["/"]["status"] for _ in range(3)]
    assert statuses == [200, 304, 304]
