"""Prints the public surface of the installed walker as JSON: its names, signatures, interfaces and flags."""

import contextlib
import dataclasses
import importlib
import inspect
import io
import json
import re

from zope.interface.interface import InterfaceClass, Method

MODULES = ("walker", "walker.interfaces", "walker.errors", "walker.testing", "walker.tap")


def parametersOf(function):
    """Each is its name, its kind, and its default: absent if it is required, and "?" if it is no plain value."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [[each.name, each.kind.name, *defaultOf(each)] for each in parameters]


def defaultOf(parameter):
    if parameter.default is parameter.empty:
        return []
    isPlain = isinstance(parameter.default, bool | int | float | str | None) and parameter.name != "userAgent"
    return [parameter.default if isPlain else "?"]


def membersOf(interface):
    members = interface.namesAndDescriptions(all=True)
    return {name: each.getSignatureString() if isinstance(each, Method) else None for name, each in sorted(members)}


def exports():
    for name in MODULES:
        module = importlib.import_module(name)
        own = [key for key, value in vars(module).items() if getattr(value, "__module__", "") == name]
        for export in getattr(module, "__all__", own):
            if not export.startswith("_"):
                yield f"{name}.{export}", getattr(module, export)


def names():
    surface = {"interfaces": {}, "signatures": {}, "bases": {}}
    for path, value in exports():
        if isinstance(value, InterfaceClass):
            surface["interfaces"][path] = membersOf(value)
            continue
        surface["signatures"][path] = parametersOf(value)
        if inspect.isclass(value):
            fields = [each.name for each in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else []
            fields += vars(value("http://site.test/")) if path == "walker.Page" else []
            for member in sorted({*dir(value), *fields}):
                found = inspect.getattr_static(value, member, None)
                isOurs = not any(hasattr(base, member) for base in (BaseException, dict, tuple) if base in value.mro())
                if isOurs and not member.startswith(("_", "test")):
                    isCalled = inspect.isfunction(found) or isinstance(found, classmethod | staticmethod)
                    surface["signatures"][f"{path}.{member}"] = parametersOf(getattr(value, member)) if isCalled else []
            if issubclass(value, BaseException):
                surface["bases"][path] = [base.__name__ for base in value.mro()[1:-1]]
    return surface


def printedBy(function, *arguments):
    with contextlib.redirect_stdout(io.StringIO()) as printed, contextlib.suppress(SystemExit):
        function(arguments)
    return printed.getvalue()


def flags():
    """For each command, whether each of its flags takes a value."""
    from walker.cli.main import main
    from walker.tap import Options

    commands = re.findall(r"^  (\w+)", printedBy(main, "--help"), re.MULTILINE)
    helps = {f"walker {command}": printedBy(main, command, "--help-all") for command in commands}
    helps["twistd walker"] = printedBy(Options().parseOptions, "--help")
    listed = re.compile(r"^ {1,4}(?:-\w, )?(--[a-z0-9-]+)( \S)?", re.MULTILINE)
    return {command: {flag: bool(value) for flag, value in listed.findall(text)} for command, text in helps.items()}


if __name__ == "__main__":
    print(json.dumps({**names(), "flags": flags()}))
