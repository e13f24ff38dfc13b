"""Command lines. A mistake in one is a `UsageError` of one line."""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import NoReturn

from walker.config.options import GROUPS, Option, OptionValues
from walker.config.values import didYouMean
from walker.errors import UsageError


class Parser(argparse.ArgumentParser):
    """An argument parser that takes options before or after the other arguments, and never abbreviated."""

    def __init__(self, program: str, description: str, usage: str | None = None) -> None:
        super().__init__(program, usage, description, formatter_class=_Formatter, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise UsageError(message.removeprefix("argument "))

    def parse(self, arguments: Sequence[str]) -> argparse.Namespace:
        parsed, unknown = self.parse_known_intermixed_args(arguments)
        if unknown:
            # Only the name is repeated: a value may be a password.
            name = next((each for each in unknown if each.startswith("-")), unknown[0]).partition("=")[0]
            name = name.rpartition("@")[2]
            noun = "option" if name.startswith("-") else "argument"
            raise UsageError(f"unknown {noun} {name}{hintFor(name, self._option_string_actions)}")
        return parsed


class _Formatter(argparse.HelpFormatter):
    def __init__(self, prog: str) -> None:
        super().__init__(prog, max_help_position=30)


def refuseFiles(targets: Sequence[str]) -> None:
    """``site.db`` and ``urls.txt`` would pass for the names of hosts."""
    if file := next(filter(os.path.isfile, targets), None):
        raise UsageError(f"{file} is a file: use --store for a crawl file, --urls for a list, or https:// for a site")


def hintFor(option: str, known: Iterable[str]) -> str:
    """What to say of an unknown option, which may be another command's."""
    from walker.config import checkoptions, daemonoptions

    for command, options in (
        ("walker check", checkoptions.CHECK_OPTIONS),
        ("walker audit", [each for each in checkoptions.AUDIT_OPTIONS if each.name in ("skip-rule", "threshold")]),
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
        if value is not None
    }
    if "config" not in given:
        return targets, given

    from walker.config.config import readConfig

    path = given.pop("config")
    configured, fromFile = readConfig(path, options, os.path.dirname(path), overridden=given)
    if targets or "urls" in given:
        fromFile.pop("urls", None)
        configured = []
    return targets or configured, {**fromFile, **given}


def _add(section: argparse._ArgumentGroup, option: Option) -> None:
    flag = f"--{option.name}"
    if option.placeholder:
        section.add_argument(flag, dest=option.name, action="append", metavar=option.placeholder, help=option.help)
    else:
        section.add_argument(flag, dest=option.name, action="store_const", const=True, help=option.help)
        # So that the command line can switch off what a config file switches on.
        opposite = f"--{option.name[3:]}" if option.name.startswith("no-") else f"--no-{option.name}"
        section.add_argument(opposite, dest=option.name, action="store_const", const=False, help=argparse.SUPPRESS)
