"""A program that was written against the release keeps working."""

import json
import re
import sys

import pytest

from tests.compatibility.support import HOME, RELEASED, released
from tests.support.processes import run


@pytest.fixture(scope="module")
def surface():
    return json.loads(run(sys.executable, RELEASED.with_name("surface.py")).stdout)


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
    old, new = released("signatures"), surface["signatures"]
    assert sorted(old.keys() - new.keys()) == []
    assert {name: new[name] for name in old if not takesEveryCall(new[name], old[name])} == {}


def test_noInterfaceHasChanged(surface):
    old = released("interfaces")
    assert {name: surface["interfaces"].get(name) for name in old} == old


def test_everyErrorIsCaughtAsItWas(surface):
    assert [name for name, bases in released("bases").items() if not set(bases) <= set(surface["bases"][name])] == []


def test_everyCommandHasItsFlags(surface):
    old = released("flags")
    assert {command: {flag: surface["flags"][command].get(flag) for flag in old[command]} for command in old} == old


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
