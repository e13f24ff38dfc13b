"""The loader for ``--plugin SPEC``."""

from __future__ import annotations

import ast
import importlib
import importlib.util
import inspect
import os
import re
import sys
from collections.abc import Callable
from types import ModuleType

from twisted.plugin import getPlugins
from zope.interface.verify import verifyObject

from walker._util.reactor import IReactor
from walker.config.values import VARIABLE, didYouMean, fromEnvironment
from walker.engine.plugins.verification import verifyPlugin
from walker.errors import PluginError
from walker.interfaces import IPluginMaker

_OBJECT = re.compile(r"(?P<home>[^=(]+?\.py|[/\\].+?\.py|[\w.]+):(?P<name>[\w.]+)(?:[^\w.].*)?", re.DOTALL)
_SECRET = re.compile(
    r"""
      :([^/:@'"]+)@                                                                    # the password in a URL
    | (?:pass|pwd|token|secret|auth|api.?key|_key)\w*['"]?\s*[=:]\s*['"]?([^'"&]+)     # a value that is named as one
    | (?<![\w./-])((?=\w*\d)(?=\w*[a-z])\w{6,})(?![\w./-])                             # letters mixed with digits
    | ((?=[a-z]{0,19}\d)[a-z\d]{20,})                                                  # a token in a path
    """,
    re.VERBOSE | re.IGNORECASE,
)
_SHORTEST_SECRET = 3


def installedMakers() -> dict[str, IPluginMaker]:
    """The installed plugins' makers, by name. One that is broken is left out, with a warning."""
    makers = {}
    for maker in getPlugins(IPluginMaker):
        try:
            verifyObject(IPluginMaker, maker)
            makers[str(maker.name)] = maker
        except Exception as error:
            home = getattr(maker, "__module__", type(maker).__module__)
            print(f"walker: a plugin in {home} is broken: {' '.join(str(error).split())}", file=sys.stderr)
    return makers


def loadPlugin(spec: str, reactor: IReactor) -> object:
    """Make the plugin that `spec` names. An error names it, and hides whatever in its arguments may be a secret."""
    named = _OBJECT.fullmatch(spec)
    label = f"{named['home']}:{named['name']}" if named else re.split(r"[=(\s]", spec)[0]
    given = spec.removeprefix(label)
    try:
        found = _find(named["home"], named["name"]) if named else _installed(label, reactor)
        plugin = _make(found, *_argumentsIn(given))
        verifyPlugin(plugin)
    except (Exception, SystemExit) as error:
        kind = "" if isinstance(error, PluginError) else f"{type(error).__name__}: "
        raise PluginError(f"--plugin {label}: {kind}{_withoutSecrets(str(error), given)}") from None
    return plugin


def _argumentsIn(text: str) -> tuple[list[object], dict[str, object]]:
    """``=TEXT`` is one string, and ``(...)`` is a call's arguments as Python literals."""
    if text[:1] in ("", "="):
        return [_expanded(text[1:])] if text else [], {}
    if not text.startswith("("):
        raise PluginError("after its name comes =ARGUMENT, or (name='value', ...)")
    try:
        call = ast.parse(f"f{text}", mode="eval").body
        if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
            raise ValueError
        arguments = list(map(ast.literal_eval, call.args))
        keywords: dict[str, object] = {}
        for keyword in call.keywords:
            value = ast.literal_eval(keyword.value)
            keywords.update({keyword.arg: value} if keyword.arg else value)
    except (SyntaxError, ValueError, TypeError):
        raise PluginError("its arguments must be Python literals, as in Shop(currency='EUR', pages=3)") from None
    return list(map(_expanded, arguments)), {name: _expanded(value) for name, value in keywords.items()}


def _expanded(value: object) -> object:
    if isinstance(value, dict):
        return {key: _expanded(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_expanded, value))
    try:
        return fromEnvironment(value) if isinstance(value, str) else value
    except ValueError as error:
        raise PluginError(f"an argument {error}") from None


def _withoutSecrets(message: str, arguments: str) -> str:
    """Hide what came from the environment or looks like a secret, word by word, since a message may quote a part."""
    secrets = [os.environ.get(name, "") for name in VARIABLE.findall(arguments)]
    secrets += map("".join, _SECRET.findall(VARIABLE.sub("", arguments)))
    for word in sorted({*secrets, *re.findall(r"\w+", " ".join(secrets))}, key=len, reverse=True):
        message = message.replace(word, "***") if len(word) >= _SHORTEST_SECRET else message
    return message


def _find(home: str, name: str) -> object:
    found: object = _loadFile(os.path.abspath(home)) if home.endswith(".py") else _loadModule(home)
    for part in name.split("."):
        if not hasattr(found, part):
            raise PluginError(f"{home} has no {name}{didYouMean(part, dir(found))}")
        found = getattr(found, part)
    return found


def _make(found: object, arguments: list[object], keywords: dict[str, object]) -> object:
    if inspect.isclass(found) or inspect.isfunction(found):
        return found(*arguments, **keywords)
    if arguments or keywords:
        raise PluginError("it is an instance already, so it takes no arguments")
    return found


def _loadModule(name: str) -> ModuleType:
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    return importlib.import_module(name)


def _loadFile(path: str) -> ModuleType:
    """Import a file, only once, so that two plugins in it share its globals."""
    name = "walker_plugin_" + re.sub(r"\W", "_", path)
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        if not os.path.isfile(path) or spec is None or spec.loader is None:
            raise PluginError(f"there is no file {path}")
        sys.path.append(os.path.dirname(path))
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _installed(name: str, reactor: IReactor) -> Callable[..., object]:
    makers = installedMakers()
    if name not in makers:
        hint = didYouMean(name, makers)
        if name.endswith(".py") or ("." in name and not hint):
            raise PluginError(f"name the class too, as in {name}:MyPlugin")
        raise PluginError(f"no such plugin is installed{hint or '; see `walker plugins`'}")

    def makePlugin(argument: str | None = None, **keywords: object) -> object:
        return makers[name].makePlugin(reactor, argument, **keywords)

    return makePlugin
