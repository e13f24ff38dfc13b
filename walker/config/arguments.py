"""Reading options from a command line, a TOML file or a mapping. A mistake is a `UsageError` of one line."""

from __future__ import annotations

import argparse
import os
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NoReturn

from walker._util.files import readText
from walker.config.help import EXAMPLES, USUAL_OPTIONS
from walker.config.options import GROUPS, OPTIONS, Option, OptionValues
from walker.config.values import didYouMean
from walker.errors import UsageError

#: The options that a config file may give as a table, and what joins a key to its value on the command line.
_SEPARATORS = {"header": ":", "login-field": "=", "threshold": "=", "extract": "="}
#: What other crawlers call some of walker's options.
_SYNONYMS = {"--limit": "--max-pages", "--level": "--max-depth", "--wait": "--delay", "--reject": "--exclude"}


class Parser(argparse.ArgumentParser):
    """
    An argument parser that takes options before or after the other arguments, and never abbreviated.

    It gives every command ``--help-all``, ``-v`` and ``-q``, shell completion, and ``-o`` if it has ``--output``.
    """

    def __init__(self, program: str, description: str, usage: str | None = None) -> None:
        super().__init__(program, usage, description, formatter_class=_Formatter, allow_abbrev=False)
        self._showsAll = False
        self.add_argument("--help-all", action="help", help="show every option")
        if program.startswith("walker"):  # `main` acts on these, and twistd has a log instead
            self.add_argument("-v", "--verbose", action="count", help="show requests, plugins' logs and tracebacks")
            self.add_argument("-q", "--quiet", action="count", help="show only warnings and errors")
        self._common = list(self._actions)

    def error(self, message: str) -> NoReturn:
        raise UsageError(message.removeprefix("argument "))

    def parse(self, arguments: Sequence[str]) -> argparse.Namespace:
        if "_ARGCOMPLETE" in os.environ:
            import argcomplete

            argcomplete.autocomplete(self)
        self._showsAll = "--help-all" in arguments
        if self.usage is None:  # argparse would list every option in it
            formatter = self._get_formatter()
            formatter.add_usage(None, self._get_positional_actions(), [], "")
            self.usage = formatter.format_help().strip().replace(self.prog, f"{self.prog} [OPTION...]")
        parsed, unknown = self.parse_known_intermixed_args(arguments)
        if unknown:
            # Only the name is repeated: a value may be a password.
            name = next((each for each in unknown if each.startswith("-")), unknown[0]).partition("=")[0]
            name = name.rpartition("@")[2]
            noun = "option" if name.startswith("-") else "argument"
            listed = [flag for flag, each in self._option_string_actions.items() if each.help != argparse.SUPPRESS]
            raise UsageError(f"unknown {noun} {name}{hintFor(name, listed)}")
        return parsed

    def add_argument(self, *flags: str, **keywords: Any) -> argparse.Action:
        return super().add_argument(*_withShortFlag(*flags), **keywords)

    def format_help(self) -> str:
        if self._showsAll or self.prog not in EXAMPLES:
            return super().format_help()
        usual = [self._option_string_actions[f"--{name}"] for name in USUAL_OPTIONS.get(self.prog, "").split()]
        own = [each for each in self._actions if (each.help or each.option_strings) and each not in self._common]
        formatter = self._get_formatter()
        formatter.add_usage(self.usage, [], [])
        formatter.add_text(self.description)
        formatter.add_text("\n  ".join(["examples:", *EXAMPLES[self.prog]]))
        formatter.start_section("usual options" if usual else "options")
        formatter.add_arguments(usual or own)
        formatter.end_section()
        formatter.add_text(f"`{self.prog} --help-all` lists every option.")
        return formatter.format_help()


class _Formatter(argparse.HelpFormatter):
    def __init__(self, prog: str) -> None:
        super().__init__(prog, max_help_position=28)

    def _fill_text(self, text: str, width: int, indent: str) -> str:
        return text if "\n" in text else super()._fill_text(text, width, indent)

    def _format_action_invocation(self, action: argparse.Action) -> str:
        """``-o, --output FILE``, as from Python 3.13."""
        return re.sub(r"^(-\w) \S+,", r"\1,", super()._format_action_invocation(action))


def _withShortFlag(*flags: str) -> tuple[str, ...]:
    return ("-o", *flags) if flags == ("--output",) else flags


def refuseFiles(targets: Sequence[str]) -> None:
    """Refuse a target that is a file, since ``site.db`` or ``urls.txt`` would be taken for a host's name."""
    if file := next(filter(os.path.isfile, targets), None):
        raise UsageError(f"{file} is a file: use --store for a crawl file, --urls for a list, or https:// for a site")


def hintFor(option: str, known: Collection[str]) -> str:
    """The end of the message about an unknown option: the command that has it, or the option that was meant."""
    from walker.config import checkoptions, daemonoptions

    if option == "--format":
        return ": the output's ending chooses the format, as in -o pages.csv" if "--output" in known else ""
    if _SYNONYMS.get(option) in known:
        return f": did you mean {_SYNONYMS[option]}?"
    for command, options in (
        ("walker crawl", OPTIONS.values()),
        ("walker check", [*checkoptions.CHECK_OPTIONS, *checkoptions.COMMAND_OPTIONS]),
        ("walker audit", checkoptions.AUDIT_OPTIONS),
        ("twistd walker", [*daemonoptions.DAEMON_OPTIONS, *daemonoptions.JOB_OPTIONS]),
    ):
        if option.lstrip("-") in [each.name for each in options]:
            return f": it is for `{command}`"
    return didYouMean(option, known)


def readOptions(
    program: str, description: str, arguments: Sequence[str], more: Mapping[str, list[Option]] | None = None
) -> tuple[list[str], OptionValues]:
    """
    The targets as typed, and the value of each option that was given, by its long name.

    `more` has the command's own groups of options. What ``--config`` holds is merged in.
    """
    groups = {**(more or {}), **GROUPS}
    options = {option.name: option for group in groups.values() for option in group}
    parser = Parser(program, description, f"{program} [OPTION...] URL...")
    parser.add_argument("targets", nargs="*", metavar="URL", help="where to start; a bare example.org gets https://")
    for title, group in groups.items():
        section = parser.add_argument_group(title)
        for option in group:
            if not option.isNested:
                _add(section, option)
    parsed = vars(parser.parse(arguments))
    targets: list[str] = parsed.pop("targets")
    given: OptionValues = {
        name: value if isinstance(value, bool) else options[name].read(value, f"--{name}")
        for name, value in parsed.items()
        if value is not None and name in options
    }
    if "config" not in given:
        return targets, given
    path = given.pop("config")
    configured, fromFile = _readConfig(path, options, overridden=given)
    if targets or "urls" in given:
        fromFile.pop("urls", None)
        configured = []
    return targets or configured, {**fromFile, **given}


def _add(section: argparse._ArgumentGroup, option: Option) -> None:
    flag = f"--{option.name}"
    if option.placeholder:
        section.add_argument(
            *_withShortFlag(flag), dest=option.name, action="append", metavar=option.placeholder, help=option.help
        )
    else:
        section.add_argument(flag, dest=option.name, action="store_const", const=True, help=option.help)
        # So that the command line can switch off what a config file switches on.
        opposite = f"--{option.name[3:]}" if option.name.startswith("no-") else f"--no-{option.name}"
        section.add_argument(opposite, dest=option.name, action="store_const", const=False, help=argparse.SUPPRESS)


def _readConfig(
    path: str, options: Mapping[str, Option], overridden: Collection[str]
) -> tuple[list[str], OptionValues]:
    """The targets and the options in a config file. A relative path in it starts from its folder."""
    import tomllib

    try:
        table = tomllib.loads(readText(path))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from None
    table = {key: value for key, value in table.items() if key not in overridden}
    try:
        return _readTable(table, options, os.path.dirname(path))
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
    """Check and parse options that are given as TOML or JSON values, under their long names."""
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
