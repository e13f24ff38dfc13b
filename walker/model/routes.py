"""Hash routes: fragments such as ``#/about`` and ``#!about``, which name a page in a script application."""

from __future__ import annotations

from walker.model.link import Link, Links

_HOME = ("/", "!", "!/")


def isRoute(fragment: str) -> bool:
    return fragment.startswith(("/", "!"))


def withRoute(url: str, fragment: str) -> str:
    """The URL of the page that ``url#fragment`` shows. The home route is the page with none."""
    return f"{url}#{fragment}" if isRoute(fragment) and fragment not in _HOME else url


def routeOf(url: str) -> str:
    """The route in `url`, with its ``#``, or nothing."""
    return withRoute("", url.partition("#")[2])


def withRoutes(links: Links) -> Links:
    """The same links, each route moved from its ``fragment`` to its ``url``."""
    rows = links.rows()
    if not any(isRoute(row[1]) for row in rows):
        return links
    return Links.of([_routed(Link.fromRow(row)) for row in rows], links.invalid)


def _routed(link: Link) -> Link:
    if link.kind in ("link", "frame", "redirect") and isRoute(link.fragment):
        route, _, link.fragment = link.fragment.partition("#")
        link.url = withRoute(link.url, route)
    return link
