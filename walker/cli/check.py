"""The command ``walker check``."""

from __future__ import annotations

from collections.abc import Sequence

from walker.config.arguments import readOptions
from walker.config.checkoptions import CHECK_OPTIONS, COMMAND_OPTIONS

_DESCRIPTION = (
    "Find the broken links, images and anchors of a site, and every page that refers to them. "
    "In place of a URL, give a built site's folder or a crawl file."
)


def main(arguments: Sequence[str]) -> int:
    more = {"checking": [*CHECK_OPTIONS, *COMMAND_OPTIONS]}
    targets, options = readOptions("walker check", _DESCRIPTION, arguments, more)

    from walker.cli.judging import failOnAmong, judge
    from walker.linkcheck.findings import FAILING, VERDICTS
    from walker.linkcheck.moves import MoveCheck
    from walker.linkcheck.running import Check

    kind = MoveCheck if "redirects" in options else Check
    return judge(lambda: kind(targets, options), targets, options, FAILING | failOnAmong(VERDICTS, options))
