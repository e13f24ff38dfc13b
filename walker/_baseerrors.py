"""The two exceptions that the model raises. `walker.errors` exports them, and itself names the model's types."""


class WalkerError(Exception):
    """The base of walker's exceptions. Its message is one line, fit to show to a user."""

    __module__ = "walker.errors"


class UsageError(WalkerError, ValueError):
    """A setting, a target or an option is wrong."""

    __module__ = "walker.errors"
