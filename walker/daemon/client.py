"""A client of a daemon's API, on treq."""

from __future__ import annotations

import json

from treq.client import HTTPClient
from twisted.internet.endpoints import UNIXClientEndpoint
from twisted.web.client import Agent
from twisted.web.iweb import IAgentEndpointFactory
from zope.interface import implementer

from walker._util.jsontext import JSONObject
from walker._util.reactor import IReactor
from walker.errors import DownloadError, WalkerError
from walker.http.collector import HTTPCollector
from walker.model.settings import Settings
from walker.model.visit import Request, Visit


@implementer(IAgentEndpointFactory)
class _Socket:
    def __init__(self, reactor: IReactor, path: str) -> None:
        self._endpoint = UNIXClientEndpoint(reactor, path)

    def endpointForURI(self, uri: object) -> UNIXClientEndpoint:
        return self._endpoint


async def crawlsAt(reactor: IReactor, address: str, token: str, settings: Settings) -> list[JSONObject]:
    """`address` is the dashboard's URL, or ``unix:`` and a path."""
    client, base = None, address.rstrip("/")
    if address.startswith("unix:"):
        client = HTTPClient(Agent.usingEndpointFactory(reactor, _Socket(reactor, address.removeprefix("unix:"))))
        base = "http://localhost"
    collector = HTTPCollector(reactor, settings, client=client)
    request = Request(headers=(("Authorization", f"Bearer {token}"), ("Accept", "application/json")))
    try:
        page = await collector.collect(Visit(f"{base}/api/crawls", request=request))
    except DownloadError as error:
        raise WalkerError(f"no daemon answers at {address}: {error}") from None
    finally:
        await collector.close()
    if page.status == 401:
        raise WalkerError(f"the daemon at {address} does not take this token")
    try:
        answer = json.loads(page.body)
        if page.status != 200:
            raise WalkerError(f"the daemon at {address} answered {page.status}: {answer['error']}")
        return [crawl for crawl in answer["crawls"] if (crawl["id"], crawl["state"], crawl["urls"], crawl["stats"])]
    except (ValueError, TypeError, KeyError, RecursionError):
        raise WalkerError(f"what answers at {address} is not a walker daemon (status {page.status})") from None
