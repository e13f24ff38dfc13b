"""Plugins made from functions."""

from zope.interface import implementer

from walker import interfaces

_INTERFACES = {
    method: interface
    for interface in (getattr(interfaces, name) for name in interfaces.__all__)
    for method in interface.names()
    if method.startswith(("notify", "allow")) or method in ("write", "rewriteURL", "open", "isLoop")
}


def hooks(**methods):
    """A plugin called ``Mine``, which declares the interface of each of `methods`."""
    provides = [_INTERFACES[name] for name in methods if name != "close"]
    methods = {"close": lambda: None, **methods} if "open" in methods else methods
    return implementer(*provides)(type("Mine", (), {name: staticmethod(each) for name, each in methods.items()}))()


def onPage(function):
    return hooks(notifyDownloadEnd=function)


def onHome(function):
    return onPage(lambda page: function(page) if page.visit.kind == "target" else None)
