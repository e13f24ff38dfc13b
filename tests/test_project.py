"""The shape of the project: its layers and its imports."""

import ast
import re
import sys
from configparser import ConfigParser
from graphlib import TopologicalSorter
from importlib.metadata import packages_distributions

import pytest

from tests.support.processes import ROOT, run

LAYERS = [
    *("_version", "errors", "_util", "model.urls", "model.headers", "model.link", "document"),
    *("model", "interfaces", "policy", "http"),
    *("replay", "engine", "testing", "outputs", "render", "store", "config", "site", "formats", "linkcheck"),
    *("auditing", "changes", "exporting", "fulltext", "mcp", "aio", "blocking", "daemon", "cli", "tap", "__main__"),
]


MODULES = {
    ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(file.read_text())
    for file in ROOT.glob("walker/**/*.py")
}


def importsIn(tree):
    """Every name imported, even inside a function or for the type checker alone."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


IMPORTS = {
    module: {name if name in MODULES else name.rpartition(".")[0] for name in importsIn(tree)} & MODULES.keys()
    for module, tree in MODULES.items()
}


def test_importsRunOneWay():
    def layerOf(module):
        name = module.removeprefix("walker.")
        return len(LAYERS) if name == "walker" else LAYERS.index(name if name in LAYERS else name.split(".")[0])

    upwards = {(module, each) for module in IMPORTS for each in IMPORTS[module] if layerOf(each) > layerOf(module)}
    # An error names the type of what it carries.
    assert upwards == {("walker.errors", "walker.model.link"), ("walker.errors", "walker.model.page")}


def test_noImportCycles():
    # The errors import the types that they carry only for the type checker. A CycleError names the modules.
    TopologicalSorter(IMPORTS | {"walker.errors": set()}).prepare()


def test_anyIsRare():
    """It is for what really is anything. `JSON`, `IReactor` and `object` cover the rest."""
    nodes = (node for tree in MODULES.values() for node in ast.walk(tree))
    assert sum(getattr(node, "id", None) == "Any" or getattr(node, "attr", None) == "Any" for node in nodes) <= 60


def test_everyModuleSaysWhatItIs():
    assert [name for name, tree in MODULES.items() if not ast.get_docstring(tree)] == []


def distributionsIn(requirements):
    return {re.sub(r"[_.]", "-", name).lower() for name in re.findall(r"^[\w.-]+", requirements, re.MULTILINE)}


EXTRAS = ["render", "pdf", "postgres", "semantic", "mcp"]


@pytest.mark.parametrize(("folder", "extras"), [("walker", EXTRAS), ("tests", [*EXTRAS, "dev"])])
@pytest.mark.slow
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


@pytest.mark.slow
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


@pytest.mark.parametrize("module", ["engine.parsing.process", "document.profile", "fulltext.entries"])
def test_workerProcessesStartWithoutTwisted(module):
    assert "twisted" not in loadedBy(f"import walker.{module}")
