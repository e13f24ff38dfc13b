"""One page's time in a tab: load it, wait until it is ready, and take what it has become, or sign in on it."""

from __future__ import annotations

import json
from collections.abc import Coroutine, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from twisted.internet.defer import CancelledError, Deferred, TimeoutError, ensureDeferred
from twisted.internet.task import LoopingCall

from walker._util.waiting import T, sleep
from walker.errors import AbortCrawl, DownloadError
from walker.http.cookies import CookieJar
from walker.interfaces import IBrowserHook, ISender
from walker.model.page import Page
from walker.model.visit import Visit
from walker.policy.bounces import NoForm
from walker.render.chromium import BrowserError, Message, Tab, script
from walker.render.cookies import CookieMirror
from walker.render.network import Network
from walker.render.pages import FRAME_MARK, Rendering, hasMoved
from walker.render.screenshots import takeScreenshot
from walker.render.traffic import Traffic, log

#: A page with a clock or a carousel never settles. It is taken after this long with no request and no new link.
PATIENCE = 4.0
_QUIET_GLANCES = 2
#: One that takes longer was kept waiting by real work, or by a busy machine.
_LONGEST_GLANCE = 0.25
_MOST_RELOADS = 2
_MOST_FRAMES = 100
#: How many times ``timeout`` a page may wait for its requests' turns before that counts against it.
_MOST_HELD_BACK = 10
#: A page is given this long to answer, even when its time is up.
_GRACE = 3.0
#: How often a hook's time is checked, and how long it has to tidy up once that is over.
_TICK, _TIDYING_TIME = 0.1, 10.0

_IS_QUIET = "window[Symbol.for('walker')].isQuiet()"
_LOAD_LAZY_IMAGES = """window[Symbol.for('walker')].all('img[loading=lazy]')
    .forEach((each) => (each.loading = 'eager')), window[Symbol.for('walker')].hasChanged = true"""
_STORED = "[location.origin, {...localStorage}, {...sessionStorage}]"


@dataclass(frozen=True)
class Job:
    """What is to be done with each page, beyond loading it."""

    waitFor: str | None = None
    hooks: Sequence[IBrowserHook] = ()
    takesScreenshot: bool = False
    #: A script to run before the page's own.
    prelude: str | None = None


class Loading:
    """One load of a page in a tab."""

    isSigningIn = False

    def __init__(self, tab: Tab, page: Page, visit: Visit, sender: ISender, network: Network, job: Job) -> None:
        self._tab = tab
        self._page = page
        self._visit = visit
        self._network = network
        self._job = job
        self._waitFor = job.waitFor
        self._sender = sender
        self._reactor = sender.reactor
        self._settings = sender.settings
        self._cookies = CookieMirror(sender.cookies if isinstance(sender.cookies, CookieJar) else None, tab)
        self._deadline = self._reactor.seconds() + self._settings.timeout
        self._lastDeadline = self._deadline + _MOST_HELD_BACK * self._settings.timeout

    async def run(self) -> Rendering:
        prelude = self._job.prelude
        added = prelude and await self._tab.send("Page.addScriptToEvaluateOnNewDocument", source=prelude)
        self._cookies.addDocument(self._page.url)
        await self._inTime(self._cookies.sync())
        for _ in range(_MOST_RELOADS + 1):
            rendering = await self._load()
            if self._isFinal(rendering):
                break
        if added:  # a tab in which anything fails is not used again
            await self._tab.send("Page.removeScriptToEvaluateOnNewDocument", **added)
        return rendering

    def _isFinal(self, rendering: Rendering) -> bool:
        """A reload with new cookies is for the crawl to make. Without any, the same bytes will do."""
        return rendering.destination != self._page.url or bool(rendering.cookiesSet)

    async def _load(self) -> Rendering:
        tab, traffic = self._tab, Traffic(self._tab, self._page, self._network, self._cookies, self.isSigningIn)
        tab.listener = traffic.notify
        try:
            loaded = await self._inTime(tab.send("Page.navigate", url=self._page.url))
            if "errorText" in loaded:
                raise BrowserError(loaded["errorText"])
            rendering = Rendering(self._page.url, "", isSettled=await self._ready(traffic))
            if not traffic.destination:
                await self._act(traffic, rendering)
            if not traffic.destination:
                await self._read(traffic, rendering)
            elif traffic.destination != self._page.url:
                with suppress(BrowserError, DownloadError):  # it is still a redirect
                    rendering.html = await self._inTime(self._snapshot(traffic))
            await self._inTime(self._cookies.sync())
            rendering.destination, rendering.cookiesSet = traffic.destination, self._cookies.changed
            rendering.requests, rendering.failures = traffic.requests, traffic.failures
            rendering.departures = traffic.departures
            return rendering
        finally:
            tab.listener = None
            traffic.stop()

    async def _act(self, traffic: Traffic, rendering: Rendering) -> None:
        """Run the hooks. Where they take the address bar is no redirect."""
        rendering.url = await self._inTime(self._tab.evaluate("location.href"))
        if traffic.destination or hasMoved(rendering.url, self._visit):
            return
        traffic.stay()
        for hook in self._job.hooks:
            rendering.unread = await self._call(hook, traffic) or rendering.unread
            await self._readyAgain(traffic, rendering)
        if self._network.loadsPictures:
            await self._inTime(self._tab.evaluate(_LOAD_LAZY_IMAGES))
            await self._readyAgain(traffic, rendering)

    async def _read(self, traffic: Traffic, rendering: Rendering) -> None:
        rendering.html = await self._inTime(self._snapshot(traffic))
        if self._job.takesScreenshot and not hasMoved(rendering.url, self._visit):
            try:
                taking = self._tab.browser.call(takeScreenshot(self._tab.page))
                rendering.screenshot = await self._tab.watch(taking).addTimeout(self._settings.timeout, self._reactor)
            except (BrowserError, TimeoutError) as error:
                if self._tab.loss:
                    raise self._tab.loss from None
                self._tab.isSpent = True
                log.warn("{url} has no screenshot: {reason}", url=self._page.url, reason=str(error) or "it timed out")

    async def _call(self, hook: IBrowserHook, traffic: Traffic) -> str | None:
        """Returns why the page is only partly read, if it is."""
        name, clock, timeUp = type(hook).__name__, self._reactor.seconds, Deferred[None]()
        self._deadline = max(self._deadline, clock() + _GRACE * (hook is self._job.hooks[0]))
        acting = self._tab.act(lambda page: hook.actInBrowser(page, self._visit), timeUp)

        def tick() -> None:
            self._extendDeadline(traffic, _TICK)
            if clock() >= self._deadline and not timeUp.called:
                timeUp.callback(None)
                acting.addTimeout(_TIDYING_TIME, self._reactor)

        ticking = LoopingCall(tick)
        ticking.clock = self._reactor
        ticking.start(_TICK, now=False)
        try:
            outcome = await acting
        except Exception as error:
            self._tab.isSpent = True
            if (
                self._tab.loss
                or isinstance(error, AbortCrawl)
                or (isinstance(error, CancelledError) and not timeUp.called)
            ):
                raise
            if timeUp.called:
                return f"it was still being expanded after --timeout {self._settings.timeout:g}s"
            self._sender.stats.pluginErrors += 1
            log.failure("{plugin} failed on {url}", plugin=name, url=self._page.url)
            return f"{name} failed with {type(error).__name__}"
        finally:
            ticking.stop()
        return outcome if isinstance(outcome, str) else None

    async def _readyAgain(self, traffic: Traffic, rendering: Rendering) -> None:
        """Wait for what has just been done to the page, if anything has."""
        self._waitFor = None
        with suppress(BrowserError):
            if await self._inTime(self._tab.evaluate(_IS_QUIET)) and traffic.hasBeenQuiet():
                return
        await self._ready(traffic, PATIENCE if rendering.isSettled else _LONGEST_GLANCE)

    async def _ready(self, traffic: Traffic, mostPatience: float = PATIENCE) -> bool:
        """False if the page is to be taken though it is still at work."""
        clock, quietGlances, patience = self._reactor.seconds, 0, mostPatience
        while True:
            before = clock()
            seen = await self._inTime(self._glance())
            self._extendDeadline(traffic, clock() - before)
            if seen.get("isGrowing"):
                patience = mostPatience
            elif seen.get("isLoaded") and not traffic.open:
                patience -= min(clock() - before, _LONGEST_GLANCE)
            quietGlances = quietGlances + 1 if traffic.hasBeenQuiet() and seen.get("isQuiet") else 0
            if traffic.destination or seen.get("matches"):
                return True
            if not self._waitFor and seen.get("isLoaded") and (quietGlances >= _QUIET_GLANCES or patience <= 0):
                return quietGlances >= _QUIET_GLANCES
            if clock() >= self._deadline:
                self._giveUp(traffic, isParsed=bool(seen.get("isParsed")))
                return False

    def _extendDeadline(self, traffic: Traffic, seconds: float) -> None:
        """The time that the page's requests wait for their turn is not the page's."""
        if self._sender.paused and traffic.open:  # a pause may be of any length
            self._deadline += seconds
            self._lastDeadline += seconds
        elif traffic.isHeldBack:
            self._deadline = min(self._deadline + seconds, self._lastDeadline)

    def _giveUp(self, traffic: Traffic, *, isParsed: bool) -> None:
        """A long poll or a stuck advertisement is no reason to lose a page that is otherwise there."""
        within = f"within {self._settings.timeout:g} s"
        if self._waitFor or not isParsed:
            waiting = f", and it was waiting for {traffic.open[0]}" if traffic.open else ""
            what = f"nothing matched {self._waitFor}" if self._waitFor else "the page did not load"
            raise self._timeout(f"{what} {within}{waiting}")
        traffic.failures.update(
            dict.fromkeys(traffic.open, DownloadError("timeout", f"the page had no answer {within}"))
        )

    async def _glance(self) -> Message:
        try:
            seen = await self._tab.evaluate(f"window[Symbol.for('walker')].glance({json.dumps(self._waitFor)})")
        except BrowserError:
            if self._tab.loss:
                raise
            await sleep(self._reactor, 0.05)  # the document was being replaced
            return {}
        return seen if isinstance(seen, dict) else {}

    async def _snapshot(self, traffic: Traffic) -> str:
        """The page's HTML, with that of its frames."""
        frames, trees = "", [(await self._tab.send("Page.getFrameTree"))["frameTree"]]
        for tree in trees:
            trees += tree.get("childFrames", ())
        for tree in trees[1 : _MOST_FRAMES + 1]:
            with suppress(BrowserError):  # it has been removed
                url, html = await self._serialize(tree["frame"]["id"], None, "", len(frames))
                if html and not url.startswith("chrome-error:") and url.partition("#")[0] not in traffic.failures:
                    frames += f"\n<div {FRAME_MARK}>{html}</div>"
        return (await self._serialize(self._tab.mainFrame, self._page.url, frames, 0))[1]

    async def _serialize(self, frame: str, url: str | None, frames: str, used: int) -> tuple[str, str]:
        world = await self._tab.send("Page.createIsolatedWorld", frameId=frame, worldName="walker")
        arguments = json.dumps([url, frames, self._settings.maxSize - used])
        taken = await self._tab.evaluate(
            f"({script('snapshot.js')})(...{arguments})", contextId=world["executionContextId"]
        )
        if taken["html"] is None:
            complaint = f"the rendered page is over the limit of {self._settings.maxSize:,} bytes"
            raise DownloadError("too-large", complaint, self._page)
        return taken["url"], taken["html"]

    async def _inTime(self, step: Deferred[T] | Coroutine[Deferred[T], object, T]) -> T:
        seconds = max(self._deadline - self._reactor.seconds(), _GRACE)
        try:
            return await ensureDeferred(step).addTimeout(seconds, self._reactor)
        except TimeoutError:
            raise self._timeout(f"a script kept the page busy for over {self._settings.timeout:g} s") from None

    def _timeout(self, detail: str) -> DownloadError:
        # It is lasting, since the server did nothing wrong: it is not to be asked again, or slowed down for.
        return DownloadError("timeout", f"not rendered: {detail}", self._page, lasting=True)


class SigningIn(Loading):
    """A load of a page whose form is filled in once it is ready."""

    isSigningIn = True
    #: The request with which the browser would have left the page, if it tried to.
    submission: Visit | None = None
    #: A script that gives a later tab what this one's storage came to hold, such as a token.
    restoration: str | None = None

    async def submit(self, values: Mapping[str, str]) -> None:
        self._values = values
        rendering = await self.run()
        if self.restoration is None:
            elsewhere = (rendering.destination or "").partition("?")[0]
            raise NoForm(f"the page went to {elsewhere} before it showed a form; give that address instead")

    async def _act(self, traffic: Traffic, rendering: Rendering) -> None:
        if not await self._inTime(self._tab.evaluate(f"({script('signin.js')})({json.dumps(dict(self._values))})")):
            raise NoForm("the page has no form with any of the given fields")
        await self._ready(traffic)
        stored = json.dumps(await self._inTime(self._tab.evaluate(_STORED)))
        self.restoration = f"""((origin, local, session) => {{
            if (location.origin === origin) Object.assign(localStorage, local), Object.assign(sessionStorage, session);
        }})(...{stored})"""
        self.submission = traffic.submission
        asks = "window[Symbol.for('walker')].stillAsks()"
        if not self.submission and await self._inTime(self._tab.evaluate(asks)):
            raise DownloadError("protocol", "the site asked for the password again", lasting=True)

    def _isFinal(self, rendering: Rendering) -> bool:
        return self.restoration is not None or super()._isFinal(rendering)
