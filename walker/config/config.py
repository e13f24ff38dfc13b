"""Options from a TOML file or any other mapping, under their long names."""

from __future__ import annotations

import os
import re
import tomllib
from collections.abc import Collection, Mapping

from walker._util.textfiles import readText
from walker.config.options import Option, OptionValues
from walker.config.values import didYouMean
from walker.errors import UsageError

_SEPARATORS = {"header": ":", "login-field": "=", "threshold": "=", "extract": "="}


def readConfig(
    path: str, options: Mapping[str, Option], folder: str, overridden: Collection[str] = ()
) -> tuple[list[str], OptionValues]:
    """The targets and the options in a config file. A relative path in it starts from `folder`."""
    try:
        table = tomllib.loads(readText(path))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from None
    table = {key: value for key, value in table.items() if key not in overridden}
    try:
        return _readTable(table, options, folder)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None


def _readTable(table: OptionValues, options: Mapping[str, Option], folder: str) -> tuple[list[str], OptionValues]:
    # `urls` is the targets themselves if it is a list, and else the file that has them.
    targets = table.pop("urls") if isinstance(table.get("urls"), list) else []
    if not all(isinstance(target, str) for target in targets):
        raise UsageError("urls expects a list of URLs")
    return targets, readMapping(table, options, folder)


def readMapping(
    table: OptionValues, options: Mapping[str, Option], folder: str = "", *, expand: bool = True
) -> OptionValues:
    read: OptionValues = {}
    for key, value in table.items():
        if key not in options or key == "config":
            raise UsageError(f"unknown option {key!r}{didYouMean(key, options.keys() - {key})}")
        option = options[key]
        if option.isNested:
            if not (isinstance(value, list) and all(isinstance(each, dict) for each in value)):
                raise UsageError(f"{key} expects tables, each headed [[{key}]]")
            read[key] = [_readTable(each, options, folder) for each in value]
        elif option.placeholder is None:
            if not isinstance(value, bool):
                raise UsageError(f"{key} expects true or false")
            read[key] = value
        else:
            texts = [_fromFolder(option, text, folder) for text in _textsOf(option, value)]
            read[key] = option.read(texts, key, expand=expand)
    return read


def _textsOf(option: Option, value: object) -> list[str]:
    if isinstance(value, dict) and option.name in _SEPARATORS:
        value = [f"{name}{_SEPARATORS[option.name]}{each}" for name, each in value.items()]
    given = value if isinstance(value, list) and option.repeats else [value]
    if option.name == "plugin":
        given = [spec for each in given for spec in (_specsOf(each) if isinstance(each, dict) else [each])]
    if any(isinstance(each, bool) or not isinstance(each, str | int | float) for each in given):
        raise UsageError(f"{option.name} expects {option.placeholder}{', or a list of them' if option.repeats else ''}")
    return [f"{each:f}" if isinstance(each, float) else str(each) for each in given]


def _specsOf(table: dict[str, object]) -> list[str]:
    """Plugins by name, each with a table of keywords or with its one argument."""
    return [f"{name}(**{each!r})" if isinstance(each, dict) else f"{name}={each}" for name, each in table.items()]


def _fromFolder(option: Option, text: str, folder: str) -> str:
    isPlugin = option.name == "plugin" and re.match(r"[^=(]+\.py:\w", text)
    if not (isPlugin or (option.isPath and "://" not in text)) or text in ("", "-") or text.startswith(("~", "${")):
        return text
    return os.path.join(folder, text)
