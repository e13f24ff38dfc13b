"""The command ``walker plugins``."""

from __future__ import annotations

from collections.abc import Sequence

from walker._util.status import DONE
from walker.cli.console import printLines, say
from walker.cli.running import startLogging
from walker.config.arguments import Parser
from walker.config.plugins import installedMakers


def main(arguments: Sequence[str]) -> int:
    Parser("walker plugins", "List the plugins that --plugin NAME can switch on.").parse(arguments)
    startLogging()
    makers = installedMakers()
    if not makers:
        say("No plugin is installed. One in a file needs no installing: --plugin file.py:Class")
    printLines(f"{name:<20} {maker.description}" for name, maker in sorted(makers.items()))
    return DONE
