import sys
from pathlib import Path

import pytest

from tests.support.processes import recordsIn, walker
from tests.support.servers import anchors
from walker.config import plugins
from walker.config.arguments import readOptions
from walker.config.plugins import loadPlugin
from walker.errors import PluginError

MINE = """
from zope.interface import implementer
from walker.interfaces import IDownloadEndHook, IOutput

@implementer(IDownloadEndHook)
class Mine:
    def __init__(self, address=None, *, pages=1, **more):
        self.given = address, int(pages), more

    def notifyDownloadEnd(self, page):
        page.emit({"title": page.title})

@implementer(IOutput)
class Broken:
    def write(self, result):
        raise OSError("no room")

def connect(address):
    raise OSError(f"no password {address.split(':')[1].split('@')[0]!r} for {address}")

ready = Mine()
"""
MAKER = """
from twisted.plugin import IPlugin
from zope.interface import implementer
from walker.interfaces import IPluginMaker
import mine

@implementer(IPlugin, IPluginMaker)
class Maker:
    name, description = "acme.shop", "Sells things"

    def makePlugin(self, reactor, argument, pages=1):
        return mine.Mine(argument, pages=pages)

maker = Maker()
"""


@pytest.fixture(autouse=True)
def mine(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("SECRET", "hunter2")
    Path("mine.py").write_text(MINE)


@pytest.mark.parametrize(
    ("arguments", "given"),
    [
        ("", (None, 1, {})),
        ("=db://a:b@c/x.py:y?d=(e)", ("db://a:b@c/x.py:y?d=(e)", 1, {})),
        ("=${SECRET}", ("hunter2", 1, {})),
        ("('a', pages=3, keys=['${SECRET}'])", ("a", 3, {"keys": ["hunter2"]})),
    ],
)
def test_aClassTakesArguments(arguments, given):
    assert loadPlugin("mine.py:Mine" + arguments, None).given == given


def test_aConfigFileGivesThemAsATable():
    Path("sub").mkdir()
    Path("mine.py").rename("sub/mine.py")
    table = '[plugin."mine.py:Mine"]\naddress = "db://${SECRET}"\npages = 2\nlong-name = {on = true}\n'
    Path("sub/walker.toml").write_text(table + '[extract]\nprice = "b[a=c]"\n')
    _, options = readOptions("walker", "", ["--config", "sub/walker.toml"])
    assert loadPlugin(*options["plugin"], None).given == ("db://hunter2", 2, {"long-name": {"on": True}})
    assert options["extract"] == [("price", "b[a=c]")]


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("mine.py:Mine(pages='hunter2')", "mine.py:Mine: ValueError: invalid literal"),
        ("mine.py:Mine(pages='${SECRET}')", "ValueError: invalid literal"),
        ("mine.py:Mine(address=hunter2)", "must be Python literals"),
        ("mine.py:Mine('hunter2'", "must be Python literals"),
        ("mine.py:Mine=hunter2${UNSET}", "which is not set"),
        ("mine.py:connect=me:hunter2@host", "OSError: no password"),
        ("mine.py:Min=hunter2", "did you mean Mine"),
        ("mine.py:ready=hunter2", "takes no arguments"),
        ("mine.py=hunter2", "name the class too"),
        ("mine.py:Mine:hunter2", "mine.py:Mine"),
        ("mine.py:Mine,key=hunter2", "=ARGUMENT"),
        ("missing.py:Mine=hunter2", "there is no file"),
        ("unknown=hunter2", "no such plugin"),
    ],
)
def test_anErrorNeverShowsASecret(spec, words):
    with pytest.raises(PluginError, match=words) as raised:
        loadPlugin(spec, None)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        ("(pages='three')", "'three'"),
        ("(pages='/srv/data2024/out.csv')", "'/srv/data2024/out.csv'"),
        ("(pages='db://ann:sesame@host/shop')", "'db://ann:***@host/shop'"),
        ("(pages='https://host/?api_key=sesame&page=2')", "'https://host/?api_key=***&page=2'"),
        ("(pages='open sesame', password='open sesame')", "'***'"),
    ],
)
def test_anErrorShowsWhatIsHarmless(arguments, shown):
    with pytest.raises(PluginError) as raised:
        loadPlugin("mine.py:Mine" + arguments, None)
    assert str(raised.value).endswith(shown)


def test_anInstalledPluginTakesTheSameArguments(monkeypatch):
    sys.path.append(str(Path.cwd()))
    monkeypatch.delitem(sys.modules, "mine", raising=False)
    exec(MAKER, module := {})
    monkeypatch.setattr(plugins, "getPlugins", lambda interface: [module["maker"]])
    made = [
        loadPlugin(f"acme.shop{each}", None).given[:2] for each in ("", "=a", "(pages=3)", "('${SECRET}', pages=2)")
    ]
    assert made == [(None, 1), ("a", 1), (None, 3), ("hunter2", 2)]
    with pytest.raises(PluginError, match="unexpected keyword argument 'page'"):
        loadPlugin("acme.shop(page=3)", None)


def test_brokenInstalledPluginsLeaveTheOthersWorking(serve):
    folder = Path("twisted/plugins")
    folder.mkdir(parents=True)
    (folder / "good.py").write_text(MAKER)
    (folder / "crashes.py").write_text("import no_such_module")
    (folder / "nameless.py").write_text(MAKER.replace("name, description", "title, description"))
    environment = {"PYTHONPATH": str(Path.cwd())}
    listed = walker("plugins", env=environment)
    assert (listed.returncode, listed.stdout.split()) == (0, ["acme.shop", "Sells", "things"])
    assert "nameless" in listed.stderr and "no_such_module" in listed.stderr
    done = walker(
        "crawl", serve({"/": "<title>T</title>"}).url, "--plugin", "acme.shop=a", "--items", "-", env=environment
    )
    assert recordsIn(done.stdout) == [{"title": "T"}]


def test_theCommandFailsIfAnOutputDoes(serve):
    done = walker("crawl", serve({"/": anchors("a")}).url, "--plugin", "mine.py:Broken")
    assert (done.returncode, done.stdout) == (3, "")
    assert "which is left unfinished: Broken failed with OSError: no room" in done.stderr
