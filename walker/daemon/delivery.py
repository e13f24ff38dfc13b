"""
Sending one alert: as JSON to a webhook, or through Apprise to e-mail and the other services that it knows.

Apprise blocks, and opens its own connections. So it runs in a process of its own, which is this module. There its HTTP
requests go through walker's client, and ``--public-only`` is applied to every other socket that it connects.
"""

from __future__ import annotations

import os
import pickle
import re
import subprocess
import sys
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from twisted.internet import task
from twisted.internet.defer import Deferred
from twisted.internet.threads import blockingCallFromThread, deferToThread
from twisted.logger import Logger

from walker._util.jsontext import JSONObject
from walker._util.processes import startModule
from walker._util.reactor import IReactor
from walker._util.threads import Threads
from walker._util.waiting import sleep
from walker.errors import DownloadError
from walker.http.collector import HTTPCollector
from walker.http.dial import isPublic
from walker.model import urls
from walker.model.page import Page
from walker.model.settings import Settings
from walker.model.visit import Request, Visit
from walker.outputs.text import forTerminal, jsonLine
from walker.policy.health import MAX_RETRY_AFTER, backoff, retryAfter

if TYPE_CHECKING:
    import requests

#: The paths of the webhooks that refuse the JSON summary: Discord's, Google Chat's, and both kinds of Teams's. Apprise
#: writes the message as for the stand-in URL, and it is posted to the real one, which may be on any host.
_STAND_INS = {
    r"/api(?:/v\d+)?/webhooks/\d+/[^/]+/?": "discord://1/token",
    r"/v1/spaces/[^/]+/messages": "gchat://space/key/token",
    r".*/workflows/[^/]+/triggers/.*|/webhookb2/.*": "workflows://teams.invalid/workflow/signature",
}
_HEADERS = (("Content-Type", "application/json"), ("Accept", "*/*"))
_SET_BY_THE_CLIENT = ("Content-Length", "Connection", "Accept-Encoding")
#: The statuses with which a service refuses the alert itself, so that no later try can succeed.
_REFUSALS = (400, 413, 422)
_MENTION = re.compile(r"(?<![\w/])@|@(?=everyone|here)")
_LONGEST_DELIVERY = 120

log = Logger("walker")


class Failed(NamedTuple):
    """Why a try failed. `wait` is how long the service has asked to be left alone."""

    reason: str
    isLasting: bool = False
    status: int | None = None
    wait: float = 0.0


def plainText(*lines: str | None) -> str:
    """Join the lines. Slack reads angle brackets as commands even in code, and a backtick could end the code."""
    return "\n".join(map(forTerminal, filter(None, lines))).translate(str.maketrans("<>`", "‹›'"))


async def post(
    reactor: IReactor,
    url: str,
    summary: JSONObject,
    settings: Settings,
    tries: int,
    onTry: Callable[[str | None], None] = lambda error: None,
) -> bool:
    """
    Send until the service takes the summary or `tries` are spent. `onTry` gets each try's error, or None.

    Returns False if the summary is worth sending again later.
    """
    # The rest of the URL is a password.
    origin = urls.originOf(url) if urls.isWeb(url) else url.partition("://")[0] + "://"
    for number in range(1, tries + 1):
        failed = await (_withApprise if _serviceAt(url) else _postJSON)(reactor, url, summary, settings)
        onTry(failed and failed.reason)
        if failed is None:
            log.info("Notified {origin}", origin=origin)
            return True
        log.warn("Could not notify {origin}: {error}", origin=origin, error=forTerminal(failed.reason))
        if failed.status in _REFUSALS:
            return True
        if failed.isLasting or number == tries:
            break
        await sleep(reactor, max(backoff(number), min(failed.wait, MAX_RETRY_AFTER)))
    log.error("Gave up notifying {origin}", origin=origin)
    return False


def _serviceAt(url: str) -> str | None:
    """The URL to give Apprise, or None for a webhook that takes the JSON summary."""
    if not urls.isWeb(url):
        return url
    return next((service for path, service in _STAND_INS.items() if re.fullmatch(path, urls.pathOf(url))), None)


def _partsOf(summary: JSONObject) -> tuple[str, list[str], str]:
    """The headline, the lines that quote the site, and the link. Only the first and last are walker's own words."""
    link = plainText(summary["link"])
    headline, *quoted = [line for line in summary["text"].split("\n") if line != link]
    return headline, quoted, link


def _asCode(lines: list[str]) -> list[str]:
    """No chat service looks for markup in code."""
    return ["```", *lines, "```"] if lines else []


async def _postJSON(reactor: IReactor, url: str, summary: JSONObject, settings: Settings) -> Failed | None:
    """Slack and Mattermost show the summary's ``text``, and ignore the rest."""
    headline, quoted, link = _partsOf(summary)
    body = jsonLine(summary | {"text": "\n".join(filter(None, [headline, *_asCode(quoted), link]))}).encode()
    return (await _request(reactor, url, Request("POST", _HEADERS, body, firstBytes=1024), settings))[1]


async def _request(reactor: IReactor, url: str, request: Request, route: Settings) -> tuple[Page | None, Failed | None]:
    collector = HTTPCollector(reactor, route)
    try:
        page = await collector.collect(Visit(url, request=request))
    except DownloadError as error:
        return None, Failed(str(error), error.lasting)
    finally:
        await collector.close()
    isLasting = page.status < 500 and page.status not in (408, 429)
    failed = Failed(f"status {page.status}", isLasting, page.status, retryAfter(page, reactor.seconds()))
    return page, failed if page.status >= 300 else None


async def _withApprise(reactor: IReactor, url: str, summary: JSONObject, settings: Settings) -> Failed | None:
    threads, process = Threads(reactor, "walker-alert"), startModule(__name__, subprocess.PIPE)
    try:
        answer, _ = await threads.run(process.communicate, pickle.dumps((url, summary, settings)), _LONGEST_DELIVERY)
    except subprocess.TimeoutExpired:
        return Failed("it took too long")
    finally:
        process.kill()
        threads.stop()
    if not answer:
        return Failed(f"Apprise ended with status {process.returncode}")
    fields = pickle.loads(answer)
    return Failed(*fields) if fields else None


class _Courier:
    """One delivery by Apprise. It changes the whole process, and its methods run outside the reactor's thread."""

    def __init__(self, reactor: IReactor, url: str, summary: JSONObject, settings: Settings) -> None:
        self._reactor, self._url, self._summary, self._settings = reactor, url, summary, settings
        self._failed: Failed | None = None

    def deliver(self) -> Failed | None:
        import apprise
        import requests

        # An option such as template= would let whoever sets the URL send the daemon's files away.
        apprise.AttachmentManager().remove("file")  # type: ignore[no-untyped-call]
        os.environ["NETRC"] = os.devnull
        requests.Session.send = self._send  # type: ignore[method-assign, assignment]
        if self._settings.caFile:
            os.environ["SSL_CERT_FILE"] = self._settings.caFile
        if self._settings.publicOnly:
            sys.addaudithook(self._refusePrivate)
        asset = apprise.AppriseAsset(app_id="walker", app_desc="walker", image_url_mask="", image_url_logo="")
        service = apprise.Apprise.instantiate(_serviceAt(self._url) or "", asset)
        if service is None:
            return Failed("Apprise cannot use the URL. It may not name a file", isLasting=True)
        headline, quoted, link = _partsOf(self._summary)
        room = 0.9 * service.body_maxlen - len(headline + link) - 10  # some is kept for Apprise's escapes
        while quoted and len("\n".join(quoted).encode("utf-16", "replace")) > 2 * room:
            quoted.pop()
        if service.service_name != "E-Mail":
            quoted = [_MENTION.sub("@\N{ZERO WIDTH SPACE}", line) for line in quoted]
            # Apprise escapes text for Markdown and HTML. But a chat service that takes "text" reads markup in it too.
            quoted = _asCode(quoted) if service.resolve_format("text") == "text" else quoted
        body = "\n".join(filter(None, [*quoted, link]))
        result = apprise.Apprise(service).notify(body or headline, headline, body_format="text")
        said = next((entry.message for entry in result.logs()), "the service did not take it")
        return None if result else self._failed or Failed(said)

    def _send(self, prepared: requests.PreparedRequest, **options: object) -> requests.Response:
        import requests

        url = self._url if urls.isWeb(self._url) else urls.normalize(prepared.url or "") or ""
        headers = {name: str(each) for name, each in prepared.headers.items() if name not in _SET_BY_THE_CLIENT}
        request = Request(prepared.method or "POST", headers, cast(bytes | str, prepared.body or b""))
        route = replace(self._settings, insecure=options.get("verify") is False)
        page, self._failed = blockingCallFromThread(self._reactor, self._start, url, request, route)
        if page is None:
            raise requests.ConnectionError(self._failed)
        response = requests.Response()
        response.status_code, response._content, response.request = page.status, page.body, prepared
        response.headers.update(page.headers)
        return response

    def _start(self, url: str, request: Request, route: Settings) -> Any:  # mypy cannot match a Deferred here
        return Deferred.fromCoroutine(_request(self._reactor, url, request, route))

    def _refusePrivate(self, event: str, arguments: tuple[Any, ...]) -> None:
        """This sees the very address that is dialled. The reactor's thread is walker's client, which checks its own."""
        if event not in ("socket.connect", "socket.sendto", "syslog.syslog", "subprocess.Popen"):
            return
        host = arguments[1][0] if event.startswith("socket") and isinstance(arguments[1], tuple) else "this machine"
        if threading.current_thread() is not threading.main_thread() and not (urls.isAddress(host) and isPublic(host)):
            self._failed = Failed(f"{host} is not a public address (--public-only)", isLasting=True)
            raise PermissionError(self._failed.reason)


def _main(reactor: IReactor) -> Deferred[int]:
    delivering = deferToThread(_Courier(reactor, *pickle.load(sys.stdin.buffer)).deliver)
    return delivering.addCallback(lambda failed: os.write(1, pickle.dumps(tuple(failed or ()))))


if __name__ == "__main__":
    task.react(_main)
