"""Moved to `walker._util.status`."""

from walker._util.status import COULD_NOT_FINISH, DONE, HAS_FINDINGS, INTERRUPTED, WRONG_USAGE

__all__ = ["COULD_NOT_FINISH", "DONE", "HAS_FINDINGS", "INTERRUPTED", "WRONG_USAGE"]
