"""A program that follows the released manual keeps working, unless the changelog says how to upgrade it."""

import json
import re
import sys

import pytest

from tests.compatibility.support import HOME, RELEASED, released
from tests.support.processes import ROOT, run


@pytest.fixture(scope="module")
def surface():
    return json.loads(run(sys.executable, RELEASED.with_name("surface.py")).stdout)


def removedIn(changelog):
    """The names that the first sentence of each entry under "Removed" has. The rest of it is the upgrade step."""
    section = changelog.partition("Removed\n~~~~~~~\n")[2].partition("\n~~~")[0]
    entries = [re.split(r"\.\s", entry, maxsplit=1) for entry in section.split("\n- ")[1:]]
    return {name for what, *step in entries if "".join(step).strip() for name in re.findall(r"``(.+?)``", what)}


REMOVED = removedIn((ROOT / "CHANGELOG.rst").read_text())


def isKept(*path):
    """Whether the changelog removes neither a name, such as walker.Page.pdf, nor its class."""
    parts = re.sub(r"^walker\.([a-z]+\.)?", "", ".".join(path)).split(".")
    return REMOVED.isdisjoint(".".join(parts[: length + 1]) for length in range(len(parts)))


def takesEveryCall(new, old):
    def positional(parameters):
        return [name for name, kind, *_ in parameters if kind.startswith("POSITIONAL")]

    def required(parameters):
        return {name for name, kind, *default in parameters if not (default or kind.startswith("VAR"))}

    defaults = {name: default for name, _, *default in new}
    return (
        all(name in defaults and default in ([], ["?"], defaults[name]) for name, _, *default in old)
        and positional(new)[: len(positional(old))] == positional(old)
        and required(new) <= required(old)
    )


def test_everyNameTakesTheCallsThatItTook(surface):
    signatures, new = released("signatures"), surface["signatures"]
    old = {name: [each for each in signatures[name] if isKept(name, each[0])] for name in filter(isKept, signatures)}
    old["walker.CrawlFile"].remove(["keepRuns", "KEYWORD_ONLY", 5])  # the changelog says that every run is now kept
    assert sorted(old.keys() - new.keys()) == []
    assert {name: new[name] for name in old if not takesEveryCall(new[name], old[name])} == {}


def test_noInterfaceHasChanged(surface):
    interfaces = released("interfaces")
    old = {
        name: {member: each for member, each in interfaces[name].items() if isKept(name, member)}
        for name in filter(isKept, interfaces)
    }
    assert {name: surface["interfaces"].get(name) for name in old} == old


def test_everyErrorIsCaughtAsItWas(surface):
    assert [name for name, bases in released("bases").items() if not set(bases) <= set(surface["bases"][name])] == []


def test_everyCommandHasItsFlags(surface):
    old = {
        command: {flag: takesValue for flag, takesValue in flags.items() if isKept(flag)}
        for command, flags in released("flags").items()
    }
    assert {command: {flag: surface["flags"][command].get(flag) for flag in old[command]} for command in old} == old


def test_onlyANameWithAnUpgradeStepCountsAsRemoved():
    removed = "Removed\n~~~~~~~\n\n- ``A.b`` and\n  ``--c``. Use ``D``.\n- ``E``.\n- ``F``. Delete it.\n"
    assert removedIn(removed + "\nAdded\n~~~~~\n\n- ``G``. It is new.\n") == {"A.b", "--c", "F"}
    assert isKept("walker.Page.text")


def test_theDaemonAnswersEveryRoute(daemon, site):
    client, statuses = daemon(), {}
    client.ended(client.start(HOME, name="one", no_external=True))
    routes = [line.split(" ", 1) for line in (RELEASED / "routes.txt").read_text().splitlines()]
    for method, rule in sorted(routes, key=lambda route: route[0] == "DELETE"):
        start, *choices = re.split(r"<any\((.*)\):name>", rule.replace("<id>", "one").replace("<name>", "app.js"))
        for ending in choices[0].split(", ") if choices else [""]:
            statuses[method, start + ending] = client.request(method, start + ending).status
    # With no body or query, a route may well answer 400 or 409.
    assert {route: status for route, status in statuses.items() if status not in (200, 400, 409)} == {}
    assert statuses["DELETE", "/api/crawls/one"] == 200
