"""Moved to `walker._util.files`."""

from walker._util.files import decodeText, readText

__all__ = ["decodeText", "readText"]
