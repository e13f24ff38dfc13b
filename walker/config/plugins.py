"""The loader for ``--plugin SPEC``."""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import os
import re
import sys
from types import ModuleType

from twisted.plugin import getPlugins

from walker._util.reactor import IReactor
from walker.config.values import didYouMean
from walker.engine.verification import verifyPlugin
from walker.errors import PluginError
from walker.interfaces import IPluginMaker

_OBJECT = re.compile(r"(?P<home>.+\.py|[\w.]+):(?P<name>[\w.]+)")


def installedMakers() -> dict[str, IPluginMaker]:
    return {maker.name: maker for maker in getPlugins(IPluginMaker)}


def loadPlugin(spec: str, reactor: IReactor) -> object:
    try:
        named = _OBJECT.fullmatch(spec)
        plugin = _fromModule(named["home"], named["name"]) if named else _fromMaker(spec, reactor)
        verifyPlugin(plugin)
    except PluginError as error:
        raise PluginError(f"--plugin {spec}: {error}") from None
    except (Exception, SystemExit) as error:
        raise PluginError(f"--plugin {spec}: {type(error).__name__}: {error}") from None
    return plugin


def _fromModule(home: str, name: str) -> object:
    found: object = _loadFile(os.path.abspath(home)) if home.endswith(".py") else _loadModule(home)
    for part in name.split("."):
        if not hasattr(found, part):
            raise PluginError(f"{home} has no {name}{didYouMean(part, dir(found))}")
        found = getattr(found, part)
    return found() if inspect.isclass(found) else found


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


def _fromMaker(spec: str, reactor: IReactor) -> object:
    name, hasArgument, argument = spec.partition("=")
    if name.endswith(".py") or "." in name:
        raise PluginError(f"name the class too, as in {name}:MyPlugin")
    makers = installedMakers()
    if name not in makers:
        raise PluginError(f"no such plugin is installed{didYouMean(name, makers) or '; see `walker plugins`'}")
    plugin: object = makers[name].makePlugin(reactor, argument if hasArgument else None)
    return plugin
