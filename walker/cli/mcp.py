"""The command ``walker mcp``."""

from __future__ import annotations

from collections.abc import Sequence

from walker._util.status import DONE
from walker.cli.search import addSemanticOptions, modelOf
from walker.config.arguments import Parser
from walker.errors import UsageError


def main(arguments: Sequence[str]) -> int:
    parser = Parser("walker mcp", "Let an assistant search and read crawl files, by MCP on standard input and output.")
    parser.add_argument("stores", metavar="STORE", nargs="+", help="a crawl file")
    addSemanticOptions(parser)
    given = parser.parse(arguments)
    try:
        from walker.mcp import serverFor
    except ImportError:
        raise UsageError("walker mcp needs the mcp extra: pip install 'txwalker[mcp]'") from None
    serverFor(given.stores, modelOf(given)).run("stdio")
    return DONE
