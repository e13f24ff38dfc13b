"""The ``walker-commands`` directive: a section for each command, made from the parser that prints its ``--help``."""

import argparse
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from textwrap import indent
from unittest.mock import patch

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective

from walker.cli.main import COMMANDS, main
from walker.tap import Options


class Commands(SphinxDirective):
    def run(self) -> list[nodes.Node]:
        parsers = {f"walker {name}": parserOf(main, name) for name in COMMANDS}
        parsers["twistd walker"] = parserOf(Options().parseOptions)
        described: dict[str, str] = {}
        lines = [line for name, parser in parsers.items() for line in describeCommand(name, parser, described)]
        return self.parse_text_to_nodes("\n\n".join(lines), allow_section_headings=True)


def parserOf(command: Callable[[Sequence[str]], object], *arguments: str) -> argparse.ArgumentParser:
    """The parser that a command makes as it runs."""
    with patch.object(argparse.ArgumentParser, "print_help", autospec=True) as printHelp, suppress(SystemExit):
        command([*arguments, "--help"])
    return printHelp.call_args.args[0]


def describeCommand(name: str, parser: argparse.ArgumentParser, described: dict[str, str]) -> Iterator[str]:
    """A command's section. `described` maps each group of options to the command that it was first listed under."""
    yield f".. _{name}:"
    yield heading(name, "-")
    yield f".. program:: {name}"
    yield "::\n\n" + indent(parser.format_usage(), "   ")
    yield escape(parser.description or "")
    sharesWith = set()
    for group in parser._action_groups:
        options = "\n\n".join(describeOption(action) for action in group._group_actions if isListed(action))
        if group in (parser._positionals, parser._optionals):
            yield options
        elif described.setdefault(options, name) == name:
            yield heading(escape(group.title or ""), "~")
            yield options
        else:
            sharesWith.add(described[options])
    for other in sorted(sharesWith):
        yield f"It also takes the options of :ref:`{other}`."


def isListed(action: argparse.Action) -> bool:
    return action.help != argparse.SUPPRESS and action.dest != "help" and bool(action.option_strings or action.help)


def describeOption(action: argparse.Action) -> str:
    value = "" if action.nargs == 0 else action.metavar or "|".join(action.choices or [action.dest.upper()])
    signature = ", ".join(f"{flag} {value}".strip() for flag in action.option_strings) or value
    return f".. option:: {signature}\n\n   {escape((action.help or '') % vars(action))}"


def heading(title: str, underline: str) -> str:
    title = title if underline == "-" else title[:1].upper() + title[1:]
    return f"{title}\n{underline * len(title)}"


def escape(text: str) -> str:
    """Plain text as reStructuredText, with any ``--option`` in it as code."""
    return re.sub(r"(?<!\S)--[a-z-]+(?![^\s,;.:])", r"``\g<0>``", re.sub(r"[\\*`|_:]", r"\\\g<0>", text))


def setup(app: Sphinx) -> None:
    app.add_directive("walker-commands", Commands)
