"""
The numbered SQL scripts that make and upgrade a store.

A store of format N has had the first N scripts in its ``migrations`` folder. Whoever opens it runs the rest, in
one transaction. A new store runs them all.

To change a format, add the next script, such as ``003-priority.sql``. Never edit one that is released.

- Add tables, and columns with a default. Only a reader of PostgreSQL does not upgrade: it sees a missing table as
  empty, and a missing column as null.
- Name a new column in `walker.store.rows`, from which both stores take their lists of columns.
- PostgreSQL's functions are edited in place, and are installed again at each upgrade. So a change to one needs a
  new script too, even if that holds only a comment.
"""

from __future__ import annotations

from functools import cache
from importlib.resources import files


@cache
def scriptsIn(folder: str) -> tuple[str, ...]:
    """The SQL scripts in a folder of `walker.store`, in the order of their names."""
    found = {file.name: file for file in files("walker.store").joinpath(folder).iterdir()}
    return tuple(found[name].read_text("utf-8") for name in sorted(found) if name.endswith(".sql"))
