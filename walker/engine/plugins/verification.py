"""The checks of a plugin when it is registered, so that a mistake is reported by name before the crawl."""

from __future__ import annotations

import difflib
import inspect
import warnings
from collections.abc import Callable, Sequence

from zope.interface.interface import InterfaceClass, Method

from walker import interfaces
from walker.engine.plugins.calls import NEVER_RUNS, isBuiltIn
from walker.errors import PluginError

_ALL: list[InterfaceClass] = [getattr(interfaces, name) for name in interfaces.__all__]
_PARTS = {"ICollector": "collector", "IFrontier": "frontier", "ILinkParser": "parser"}
_NOT_PLUGINS = ("ICredentialed", "IPluginMaker", "ISender", "ISteerableFrontier", "IStore")
_HOOKS = [each for each in _ALL if each.__name__ not in (*_PARTS, *_NOT_PLUGINS)]
_METHODS = {name.lower(): name for interface in _HOOKS for name in interface.names()}
_MAY_YIELD = ("parse", "audit")
_TELLING_METHODS = ("notify", "allow", "isLoop")


def nameOf(plugin: object) -> str:
    return type(plugin).__name__


def verifyPlugin(plugin: object) -> None:
    _verifyDeclared(plugin)
    if interfaces.IFrontier.providedBy(plugin):  # a store has hooks too, which would fail at the first page
        raise PluginError(f"{nameOf(plugin)} is no plugin: pass it as frontier=")
    if not isBuiltIn(plugin):
        _verifyUndeclared(plugin)
    if not any(interface.providedBy(plugin) for interface in _HOOKS):
        for interface in _ALL:
            if interface.__name__ in _PARTS and interface.providedBy(plugin):
                raise PluginError(f"{nameOf(plugin)} is no plugin: pass it as {_PARTS[interface.__name__]}=")
        raise PluginError(f"{nameOf(plugin)} provides no interface of walker.interfaces: declare one with @implementer")


def _verifyUndeclared(plugin: object) -> None:
    """Find methods that look like hooks and would never be called. One that may be a helper gets a warning."""
    isInert = not any(interface.providedBy(plugin) for interface in _HOOKS)
    for interface in _HOOKS:
        if interface.providedBy(plugin) or interface is interfaces.ICheckpointed:
            continue
        advice = f"@implementer({interface.__name__})"
        for method in interface.names():
            isTelling = method.startswith(_TELLING_METHODS)
            if callable(getattr(plugin, method, None)):
                complaint = f"{nameOf(plugin)} has {method} but does not declare it: add {advice}"
                if isInert or (isTelling and method != "notifyItem"):
                    raise PluginError(complaint)
                warnings.warn(complaint, stacklevel=1)
            elif (isTelling or method == "rewriteURL") and (misspelt := _misspelling(plugin, method)):
                complaint = f"{nameOf(plugin)}.{misspelt} is never called: did you mean {method}, with {advice}?"
                if isInert:
                    raise PluginError(complaint)
                warnings.warn(complaint, stacklevel=1)


def _misspelling(plugin: object, method: str) -> str | None:
    """The plugin's method that is more like `method` than like any other hook, if it is much like it."""
    for name in dir(type(plugin)):
        if (
            not name.startswith("_")
            and name not in _METHODS.values()
            and inspect.isroutine(getattr(type(plugin), name, None))
        ):
            close = difflib.get_close_matches(
                name.replace("_", "").lower(), _METHODS, 1, 0.85 if "allow" in name else 0.8
            )
            if close and _METHODS[close[0]] == method:
                return name
    return None


def verifyPart(part: object, interface: InterfaceClass) -> None:
    _verifyDeclared(part)
    _verify(part, interface)


def _verifyDeclared(plugin: object) -> None:
    if inspect.isclass(plugin):
        raise PluginError(f"{plugin.__name__} is a class: pass an instance, {plugin.__name__}()")
    for interface in _ALL:
        if interface.providedBy(plugin):
            _verify(plugin, interface)


def _verify(plugin: object, interface: InterfaceClass) -> None:
    whose = f"{nameOf(plugin)} does not provide {interface.__name__}"
    if missing := [_signature(interface, name) for name in interface.names() if not hasattr(plugin, name)]:
        misspelt = _misspelling(plugin, missing[0].partition("(")[0])
        raise PluginError(
            f"{whose}: it lacks {', '.join(missing)}" + (f". Is {misspelt} misspelt?" if misspelt else "")
        )
    for name in interface.names():
        method, described = getattr(plugin, name), interface[name]
        if isinstance(described, Method) and not _takes(method, described.required):
            raise PluginError(f"{whose}: it must be possible to call {_signature(interface, name)}")
        if (inspect.isgeneratorfunction(method) or inspect.isasyncgenfunction(method)) and name not in _MAY_YIELD:
            raise PluginError(f"{whose}: {name} {NEVER_RUNS}")
        if "*Plain.*" in (interface[name].getDoc() or "") and inspect.iscoroutinefunction(method):
            raise PluginError(f"{whose}: {name} must be a plain method, not async: wait in a download hook")


def _takes(method: Callable[..., object], arguments: Sequence[str]) -> bool:
    """Whether `method` accepts `arguments`. zope's own check crashes on a wrapper that takes only ``*args``."""
    try:
        inspect.signature(method, follow_wrapped=False).bind(*arguments)
    except TypeError:
        return False
    except ValueError:  # it is written in C, and has no signature
        pass
    return True


def _signature(interface: InterfaceClass, name: str) -> str:
    described = interface[name]
    return name + (described.getSignatureString() if hasattr(described, "getSignatureString") else "")
