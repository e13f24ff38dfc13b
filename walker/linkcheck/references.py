"""What a check looks at in one document."""

from __future__ import annotations

from walker._util.jsontext import unpack
from walker.document.profile import Profile
from walker.model.link import Link
from walker.policy.machines import RELATIONS
from walker.store.rows import StoredLinks


class References(StoredLinks):
    """A document's links and the references in its metadata, less those that its author has exempted."""

    def __init__(self, links: str = "[]", invalid: str = "[]", profile: str | None = None) -> None:
        super().__init__(links, invalid)
        stored: Profile = unpack(profile) if profile else {}
        self.flaws = stored.get("flaws", [])
        if "references" in stored or "exempt" in stored:
            exempt = {(raw, line) for raw, line in stored.get("exempt", ())}
            self._rows = [row for row in (*self._rows, *stored.get("references", ())) if (row[3], row[6]) not in exempt]
            self.urls = [row[0] for row in self._rows]
            self.invalid = [link for link in self.invalid if (link.raw, link.line) not in exempt]


def isForMachines(link: Link) -> bool:
    """Whether only programs follow it, so that it may redirect or refuse a GET by design."""
    return not link.text and (link.rel == "profile" or RELATIONS.search(link.rel) is not None)
