"""The shape of the project: its layers and its imports."""

import ast
import re
import sys
from configparser import ConfigParser
from importlib.metadata import packages_distributions

import pytest

from tests.support.processes import ROOT, run

LAYERS = [
    *("_version", "errors", "_util", "markup", "model", "interfaces", "parsing", "policy", "http", "engine", "testing"),
    *("outputs", "render", "store", "reports", "linkcheck", "fulltext", "config", "daemon", "cli", "tap", "__main__"),
]


def importsIn(node):
    """Those that run, even if only in a function: not those for the type checker."""
    if isinstance(node, ast.ImportFrom):
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    elif isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from importsIn(child)


def test_importsRunOneWay():
    upwards = [
        (str(file.relative_to(ROOT)), name)
        for file in set(ROOT.glob("walker/**/*.py")) - {ROOT / "walker/__init__.py"}
        for name in importsIn(ast.parse(file.read_text()))
        if name.startswith("walker.")
        and LAYERS.index(name.split(".")[1]) > LAYERS.index(file.relative_to(ROOT).parts[1].removesuffix(".py"))
    ]
    assert upwards == []


def distributionsIn(requirements):
    return {re.sub(r"[_.]", "-", name).lower() for name in re.findall(r"^[\w.-]+", requirements, re.MULTILINE)}


@pytest.mark.parametrize(
    ("folder", "extras"), [("walker", ["render", "postgres"]), ("tests", ["render", "postgres", "dev"])]
)
def test_whatIsImportedIsDeclared(folder, extras):
    """A package that only happens to be installed here would be missing from a clean install."""
    setup = ConfigParser()
    setup.read(ROOT / "setup.cfg")
    requirements = [setup["options"]["install_requires"], *(setup["options.extras_require"][each] for each in extras)]
    declared = distributionsIn("\n".join(requirements))
    files = ROOT.glob(f"{folder}/**/*.py")
    imported = {name.partition(".")[0] for file in files for name in importsIn(ast.parse(file.read_text()))}
    # compression and backports are one library, before and since Python 3.14.
    foreign = imported - sys.stdlib_module_names - {"walker", "tests", "benchmarks", "compression", "backports"}
    providers = packages_distributions()
    assert {name for name in foreign if not declared & distributionsIn("\n".join(providers.get(name, [])))} == set()


def loadedBy(code):
    return set(run(sys.executable, "-c", f"import sys\n{code}\nprint(*sys.modules)").stdout.split())


def test_noModuleInstallsAReactor():
    """Klein does, so the daemon is left out."""
    modules = [file.relative_to(ROOT).with_suffix("").parts for file in ROOT.glob("walker/**/[a-z]*.py")]
    loaded = loadedBy("import " + ", ".join(".".join(parts) for parts in modules if "daemon" not in parts))
    assert "walker.tap" in loaded
    assert "twisted.internet.reactor" not in loaded


def test_helpLoadsNothingHeavy():
    loaded = loadedBy("from walker.cli.main import main; main(['--help'])")
    assert "walker.cli.main" in loaded
    assert not loaded & {"twisted", "lxml", "treq"}
