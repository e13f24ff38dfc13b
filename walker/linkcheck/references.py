"""What a check looks at in one document."""

from __future__ import annotations

from walker._util.jsontext import unpack
from walker.model.link import Link
from walker.parsing.profile import Profile
from walker.store.rows import StoredLinks

#: The link relations that only programs follow, and that may redirect or refuse a GET by design.
_FOR_MACHINES = frozenset(
    """shortlink pingback webmention edituri wlwmanifest https://api.w.org/ hub micropub microsub profile
    authorization_endpoint token_endpoint indieauth-metadata openid.server openid2.provider prefetch""".split()  # noqa: SIM905
)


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
    return not link.text and not _FOR_MACHINES.isdisjoint(link.rel.split())
