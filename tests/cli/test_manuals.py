"""Real sites, behind a real server."""

from collections import Counter
from pathlib import Path

import pytest

from benchmarks.support.nginx import NGINX, nginx
from benchmarks.support.sites import POSTGRESQL_MANUAL, PYTHON_MANUAL
from tests.support.processes import recordsIn, require, walker


@pytest.mark.parametrize(
    ("root", "found"), [(PYTHON_MANUAL, 555), (POSTGRESQL_MANUAL, 1173)], ids=["python", "postgresql"]
)
@pytest.mark.slow
def test_findsEveryURLAndAsksForEachOnce(root, found):
    require(NGINX and root.exists(), f"nginx or {root}")
    with nginx(root, log="requests") as origin:
        records = recordsIn(walker("crawl", "--assets", origin + "/index.html").stdout)
    assert Counter(record["status"] for record in records) == {200: found, 404: 1}
    paths = ["/robots.txt", *(record["url"].removeprefix(origin) for record in records)]
    assert sorted(Path("requests").read_text().split()) == sorted(set(paths))
