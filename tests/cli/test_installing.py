"""`twistd walker` is found in each kind of install. The editable one is what the other tests run in."""

import shutil
import site
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support.processes import ROOT, recordsIn, run

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]


@pytest.fixture
def source(tmp_path):
    copy = tmp_path / "source"
    for folder in ("walker", "twisted"):
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("setup.cfg", "setup.py", "pyproject.toml", "README.rst", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / file, copy)
    return copy


def assertRunsOnceInstalled(requirement, serve):
    assert (
        run(
            *PIP, "install", "--no-deps", "--no-compile", "--no-build-isolation", "--target", "installed", requirement
        ).returncode
        == 0
    )
    shutil.rmtree("source")
    # -S keeps the editable install out of sight, and the path brings back only its dependencies.
    path = ":".join([str(Path("installed").absolute()), *site.getsitepackages()])
    twistd = [sys.executable, "-S", "-c", "from twisted.scripts.twistd import run; run()"]
    done = run(
        *twistd, "-n", "walker", serve({"/": ""}).url, "--store", "s.db", "--output", "o", env={"PYTHONPATH": path}
    )
    assert (done.returncode, len(recordsIn(Path("o")))) == (0, 1)


@pytest.mark.slow
def test_fromAWheel(source, serve):
    assert run(*PIP, "wheel", "--no-deps", "--no-build-isolation", source).returncode == 0
    (wheel,) = Path().glob("txwalker-*.whl")
    shipped = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info" not in name}
    own = {str(file.relative_to(source)) for file in (source / "walker").rglob("*") if file.is_file()}
    assert shipped == {*own, "twisted/plugins/walker_plugin.py"}
    assertRunsOnceInstalled(wheel, serve)


@pytest.mark.slow
def test_fromAGitURL(source, serve):
    for command in ("init", "add .", "-c user.name=test -c user.email=test@site.test commit -m test"):
        assert run("git", "-C", source, *command.split()).returncode == 0
    assertRunsOnceInstalled(f"git+{source.as_uri()}", serve)
