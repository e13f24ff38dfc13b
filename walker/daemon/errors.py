"""The errors of the daemon's commands, each of which has its own HTTP status."""

from walker.errors import WalkerError


class Conflict(WalkerError):
    """A command that does not fit the state of its crawl."""


class TooMany(WalkerError):
    """A request past one of the daemon's caps."""


class NoSuchCrawl(WalkerError):
    """An ID that is not known."""


class ReadOnly(WalkerError):
    """A change that was asked of ``walker serve``."""
