"""The loader for ``--plugin SPEC``."""

from __future__ import annotations

import ast
import importlib
import importlib.util
import inspect
import os
import re
import sys
from traceback import walk_tb
from types import ModuleType, TracebackType

from twisted.plugin import getPlugins
from zope.interface.verify import verifyObject

from walker._util.reactor import IReactor
from walker.config.values import didYouMean, fromEnvironment
from walker.engine.plugins.verification import verifyPlugin
from walker.errors import PluginError
from walker.interfaces import IPluginMaker

_OBJECT = re.compile(r"(?P<home>[^=(]+?\.py|[/\\].+?\.py|[\w.]+):(?P<name>[\w.]+)(?P<arguments>[^\w.].*)?", re.DOTALL)
_SHORTEST_SECRET = 3


def installedMakers() -> dict[str, IPluginMaker]:
    """By name. One that is broken is left out, with a warning."""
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
    """An error names the plugin and never shows its arguments, which may hold a password."""
    named = _OBJECT.fullmatch(spec)
    label = f"{named['home']}:{named['name']}" if named else re.split(r"[=(\s]", spec)[0]
    secrets: object = None if named else spec.partition("=")[2]
    try:
        if named:
            secrets = arguments, keywords = _argumentsIn(named["arguments"])
            plugin = _make(_find(named["home"], named["name"]), arguments, keywords)
        else:
            plugin = _fromMaker(spec, label, reactor)
        verifyPlugin(plugin)
    except (Exception, SystemExit) as error:
        kind = "" if isinstance(error, PluginError) else f"{type(error).__name__}: "
        # walker's own messages hold no argument, and may hold words that an argument has too.
        isOwn = isinstance(error, PluginError) and error.__traceback__ and _isRaisedHere(error.__traceback__)
        raise PluginError(f"--plugin {label}: {kind}{error if isOwn else _without(secrets, str(error))}") from None
    return plugin


def _isRaisedHere(traceback: TracebackType) -> bool:
    *_, (frame, _) = walk_tb(traceback)
    return str(frame.f_globals.get("__name__")).startswith("walker.")


def _argumentsIn(text: str | None) -> tuple[list[object], dict[str, object]]:
    """``=TEXT`` is one string, and ``(...)`` is a call's arguments as Python literals."""
    if text is None or text.startswith("="):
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


def _without(secrets: object, message: str) -> str:
    """`message` with every word of the values in `secrets` hidden, since it may quote them whole or in part."""
    if isinstance(secrets, dict | list | tuple):
        for each in secrets.values() if isinstance(secrets, dict) else secrets:
            message = _without(each, message)
    elif secrets and not isinstance(secrets, bool):
        for word in sorted({str(secrets), *re.findall(r"\w+", str(secrets))}, key=len, reverse=True):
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
    """Once for each file, so that two plugins in it share its globals."""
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


def _fromMaker(spec: str, name: str, reactor: IReactor) -> object:
    makers = installedMakers()
    if name not in makers:
        hint = didYouMean(name, makers)
        if name.endswith(".py") or ("." in name and not hint):
            raise PluginError(f"name the class too, as in {name}:MyPlugin")
        raise PluginError(f"no such plugin is installed{hint or '; see `walker plugins`'}")
    argument = spec.removeprefix(name)
    if argument[:1] not in ("", "="):
        raise PluginError(f"an installed plugin takes one argument, as in {name}=ARGUMENT")
    return makers[name].makePlugin(reactor, argument[1:] if argument else None)
