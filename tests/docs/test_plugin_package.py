"""The example of a plugin package builds, installs, is found by name, and passes its own test."""

import shutil
import sys
from pathlib import Path

import pytest

from tests.support.processes import ROOT, recordsIn, run, walker
from tests.support.servers import anchors


@pytest.mark.slow
def test_thePackageWorksOnceInstalled(serve):
    shutil.copytree(ROOT / "examples/plugin_package", "package")
    pip = [sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "--no-build-isolation"]
    assert run(*pip, "--target", "installed", "./package").returncode == 0
    shutil.rmtree("package/src")
    installed = {"PYTHONPATH": str(Path("installed").absolute())}

    assert "1 passed" in run(sys.executable, "-m", "pytest", "-q", "package/tests", env=installed).stdout
    assert "large-pages" in walker("plugins", env=installed).stdout

    site = serve({"/": anchors("long"), "/long": "x" * 5000})

    def listed(*options):
        return [
            item["url"] for item in recordsIn(walker("crawl", site.url, "--items", "-", *options, env=installed).stdout)
        ]

    assert listed() == listed("--plugin", "large-pages") == []
    assert (
        listed("--plugin", "large-pages=1000") == listed("--plugin", "large-pages(limit=1000)") == [site.url + "long"]
    )
