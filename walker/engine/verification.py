"""The checks of a plugin when it is registered, so that a mistake is reported by name before the crawl."""

from __future__ import annotations

import inspect

from zope.interface import Invalid
from zope.interface.interface import InterfaceClass
from zope.interface.verify import verifyObject

from walker import interfaces
from walker.errors import PluginError

_ALL: list[InterfaceClass] = [getattr(interfaces, name) for name in interfaces.__all__]
_PARTS = {"ICollector": "collector", "IFrontier": "frontier", "ILinkParser": "parser"}
_NOT_PLUGINS = (
    "ICredentialed",
    "IDurableFrontier",
    "IPluginMaker",
    "ISender",
    "ISharedFrontier",
    "ISteerableFrontier",
    "IStore",
    "IWrappedCollector",
)
_HOOKS = [each for each in _ALL if each.__name__ not in (*_PARTS, *_NOT_PLUGINS)]
_TELLING_METHODS = ("notify", "allow", "isLoop")


def nameOf(plugin: object) -> str:
    return type(plugin).__name__


def verifyPlugin(plugin: object) -> None:
    _verifyDeclared(plugin)
    for interface in _HOOKS:
        for method in interface.names():
            if method.startswith(_TELLING_METHODS) and hasattr(plugin, method) and not interface.providedBy(plugin):
                raise PluginError(
                    f"{nameOf(plugin)} has {method} but does not declare it: add @implementer({interface.__name__})"
                )
    if not any(interface.providedBy(plugin) for interface in _HOOKS):
        for interface in _ALL:
            if interface.__name__ in _PARTS and interface.providedBy(plugin):
                raise PluginError(f"{nameOf(plugin)} is no plugin: pass it as {_PARTS[interface.__name__]}=")
        raise PluginError(f"{nameOf(plugin)} provides no interface of walker.interfaces: declare one with @implementer")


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
        raise PluginError(f"{whose}: it lacks {', '.join(missing)}")
    try:
        verifyObject(interface, plugin, tentative=True)
    except Invalid as error:
        raise PluginError(f"{whose}: {' '.join(str(error).partition(': ')[2].split()) or error}") from None
    for name in interface.names():
        if inspect.isgeneratorfunction(getattr(plugin, name)) and name != "parse":
            raise PluginError(f"{whose}: {name} yields, so it would never run: use async def and await")
        if "*Plain.*" in (interface[name].getDoc() or "") and inspect.iscoroutinefunction(getattr(plugin, name)):
            raise PluginError(f"{whose}: {name} must be a plain method, not async")


def _signature(interface: InterfaceClass, name: str) -> str:
    described = interface[name]
    return name + (described.getSignatureString() if hasattr(described, "getSignatureString") else "")
