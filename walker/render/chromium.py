"""A Chromium and its tabs, as the reactor sees them. Beyond this module, only hooks know of Playwright."""

from __future__ import annotations

import asyncio
import os
import re
import signal
import threading
from base64 import b64encode
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from functools import cache, partial
from importlib.resources import files
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from twisted.internet.defer import CancelledError, Deferred, fail
from twisted.python.failure import Failure

from walker._util.reactor import IReactor

if TYPE_CHECKING:
    from playwright.async_api import Browser, BrowserContext, CDPSession, Page, Playwright

T = TypeVar("T")
#: The parameters of a DevTools command or event, or its result.
Message: TypeAlias = dict[str, Any]

_UNWANTED_FEATURES = (
    # The window's own toolbar, which is drawn by one more process a tab, and a new frame for each navigation.
    *("WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "InitialWebUI", "PreloadTopChromeWebUI", "RenderDocument"),
    # This list replaces Playwright's, of which these matter here.
    *("HttpsUpgrades", "HttpsFirstBalancedModeAutoEnable", "AvoidCorsURLLoaderRestartOnRedirect", "PaintHolding"),
    *("AvoidUnnecessaryBeforeUnloadCheckSync", "DestroyProfileOnBrowserClose", "MediaRouter", "OptimizationHints"),
    *("AimEnabled", "LensOverlay", "NetworkTimeServiceQuerying", "PreconnectToSearch", "Translate"),
)
_ARGUMENTS = (
    # No name or address resolves, which stops whatever is not paused: WebSockets, preconnects, service workers.
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--disable-quic",
    # WebRTC's UDP needs no resolver. Chromium and its headless shell spell the switch differently.
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    # A frame in a process of its own is out of its tab's reach. No frame of another site is ever loaded.
    "--disable-site-isolation-trials",
    "--disable-gpu",
    "--disable-features=" + ",".join(_UNWANTED_FEATURES),
)
_EVENTS = (
    *("Fetch.requestPaused", "Page.frameRequestedNavigation"),
    *("Network.requestWillBeSent", "Network.responseReceived", "Network.loadingFailed"),
)
_STARTING_TIME = 60.0
_CLOSING_TIME = 4.0


class BrowserError(Exception):
    """Chromium did not do as it was told."""


class BrowserGone(BrowserError):
    """The whole browser is lost, perhaps through another tab's fault."""


@cache
def script(name: str) -> str:
    return files("walker.render").joinpath(name).read_text("utf-8")


class Chromium:
    """One browser process. Its private coroutines run on the bridge, and all else on the reactor."""

    def __init__(self, reactor: IReactor, program: str, userAgent: str) -> None:
        self._reactor = reactor
        self._program = program
        self._userAgent = userAgent
        self.bridge = Bridge(reactor)
        self._tabs: set[Tab] = set()
        self._starting = asyncio.Lock()
        self._playwright: Playwright | None = None
        self._browser: Browser | None = None
        self._session: CDPSession
        self._pid: int | None = None
        self.isGone = False

    def start(self) -> Deferred[None]:
        """Call `stop` afterwards, even if this fails."""
        self.bridge.start()
        return self.call(self._start())

    async def stop(self) -> None:
        self._lose()
        await self.bridge.run(self._stop()).addBoth(lambda _: self.bridge.stop())

    async def openTab(self) -> Tab:
        tab = Tab(self)
        self._tabs.add(tab)
        try:
            await tab.watch(self.call(self._open(tab))).addTimeout(_STARTING_TIME, self._reactor)
        except CancelledError:
            raise
        except Exception as error:
            self._lose()
            raise BrowserGone(f"no tab would open: {error}") from None
        return tab

    def closeTab(self, tab: Tab) -> None:
        """This also ends a script that spins."""
        self._tabs.discard(tab)
        tab.lose(BrowserError("the tab is closed"))
        if not self.isGone:
            self.call(tab.context.close()).addErrback(lambda failure: None)

    def call(self, coroutine: Coroutine[object, None, T]) -> Deferred[T]:
        return self.bridge.run(self._attempt(coroutine))

    def _lose(self) -> None:
        self.isGone = True
        while self._tabs:
            self._tabs.pop().lose(BrowserGone("the browser crashed"))

    def _onReactor(self, function: Callable[..., object], *arguments: object) -> Callable[[object], None]:
        return lambda _: self._reactor.callFromThread(function, *arguments)

    async def _attempt(self, coroutine: Coroutine[object, None, T]) -> T:
        try:
            return await coroutine
        except Exception as error:
            # A call may fail before the browser's death is announced, and that of Playwright's process never is.
            try:
                await self._session.send("Browser.getVersion")
            except Exception:
                self._reactor.callFromThread(self._lose)
            raise BrowserError(_gistOf(str(error))) from None

    async def _start(self) -> None:
        from playwright.async_api import async_playwright

        async with self._starting:
            self._playwright = await async_playwright().start()
            # Playwright's process closes the browser when its pipe from this one closes, however this one ends.
            self._browser = await self._playwright.chromium.launch(
                executable_path=self._program,
                args=_ARGUMENTS,
                chromium_sandbox=not (hasattr(os, "geteuid") and os.geteuid() == 0),
                handle_sigint=False,
                timeout=_STARTING_TIME * 1000,
            )
            self._browser.on("disconnected", self._onReactor(self._lose))
            self._session = await self._browser.new_browser_cdp_session()
            processes = (await self._session.send("SystemInfo.getProcessInfo"))["processInfo"]
            self._pid = next(each["id"] for each in processes if each["type"] == "browser")

    async def _stop(self) -> None:
        async with self._starting:
            try:
                if self._browser:
                    await asyncio.wait_for(self._browser.close(), _CLOSING_TIME)
            except TimeoutError:
                if self._pid and self._browser and self._browser.is_connected():
                    with suppress(OSError):
                        os.kill(self._pid, getattr(signal, "SIGKILL", signal.SIGTERM))
            finally:
                if self._playwright:
                    await asyncio.wait_for(self._playwright.stop(), _CLOSING_TIME)

    async def _open(self, tab: Tab) -> None:
        assert self._browser
        # A context for each tab, so that pages that are rendered at once share no storage.
        tab.context = await self._browser.new_context(
            user_agent=self._userAgent, accept_downloads=False, service_workers="block"
        )
        page = tab.page = await tab.context.new_page()
        page.on("crash", self._onReactor(tab.lose, BrowserError("the browser's tab crashed")))
        # Playwright's own routes are not told of a request that follows a redirect.
        session = tab.session = await tab.context.new_cdp_session(page)
        for event in _EVENTS:
            session.on(event, partial(self._tell, tab, event))
        await session.send("Page.enable")
        await session.send("Page.addScriptToEvaluateOnNewDocument", {"source": script("watch.js")})
        await session.send("Network.enable", {"maxTotalBufferSize": 0, "maxResourceBufferSize": 0})
        await session.send("Fetch.enable")
        tab.mainFrame = (await session.send("Page.getFrameTree"))["frameTree"]["frame"]["id"]

    def _tell(self, tab: Tab, event: str, details: Message) -> None:
        self._reactor.callFromThread(tab.notify, event, details)


class Tab:
    """A DevTools session. Once the tab is lost, whatever waits on it fails with the reason."""

    def __init__(self, browser: Chromium) -> None:
        self.browser = browser
        self.context: BrowserContext
        self.page: Page
        self.session: CDPSession
        self.mainFrame = ""
        self.uses = 0
        #: Whether something may have been left in it that would affect the next page.
        self.isSpent = False
        self.loss: BrowserError | None = None
        self.listener: Callable[[str, Message], None] | None = None
        self._waiting: set[Deferred[Any]] = set()

    def send(self, method: str, **parameters: object) -> Deferred[Message]:
        """A parameter that is bytes is sent as base64."""
        return fail(self.loss) if self.loss else self.watch(self.browser.call(self._send(method, parameters)))

    def tell(self, method: str, **parameters: object) -> None:
        """`send`, where the page may no longer care."""
        self.send(method, **parameters).addErrback(lambda failure: None)

    async def evaluate(self, expression: str, **more: object) -> Any:
        answer = await self.send(
            "Runtime.evaluate", expression=expression, awaitPromise=True, returnByValue=True, **more
        )
        if "exceptionDetails" in answer:
            raise BrowserError(_gistOf(answer["result"].get("description", "a script failed")))
        return answer["result"].get("value")

    def act(self, action: Callable[[Page], Awaitable[T]], interruption: Deferred[None]) -> Deferred[T]:
        """
        Run a coroutine on Playwright's page. It fails with whatever that raises.

        When `interruption` fires the coroutine is cancelled. It may tidy up, and then this fails with `CancelledError`.
        """
        stop = asyncio.Event()

        async def run() -> T:
            acting, stopping = asyncio.ensure_future(action(self.page)), asyncio.ensure_future(stop.wait())
            stopping.add_done_callback(lambda _: acting.cancel())
            try:
                return await acting
            finally:
                stopping.cancel()

        interruption.addCallback(lambda _: self.browser.bridge.callSoon(stop.set))
        return fail(self.loss) if self.loss else self.watch(self.browser.bridge.run(run()))

    def watch(self, call: Deferred[T]) -> Deferred[T]:
        def conclude(outcome: T | Failure) -> T | Failure:
            self._waiting.discard(call)
            return Failure(self.loss) if self.loss and isinstance(outcome, Failure) else outcome

        self._waiting.add(call)
        return call.addBoth(conclude)

    def notify(self, event: str, details: Message) -> None:
        if self.listener:
            self.listener(event, details)
        elif event == "Fetch.requestPaused":
            self.tell("Fetch.failRequest", requestId=details["requestId"], errorReason="Aborted")

    def lose(self, reason: BrowserError) -> None:
        self.loss = self.loss or reason
        while self._waiting:
            self._waiting.pop().cancel()

    async def _send(self, method: str, parameters: Message) -> Message:
        encoded = {name: b64encode(each).decode() for name, each in parameters.items() if isinstance(each, bytes)}
        return await self.session.send(method, parameters | encoded)


def _gistOf(message: str) -> str:
    """One line of Playwright's many: Chromium's own complaint, if it made one."""
    complaint = re.search(r"\[err\] (?:\[[^]]*\] )?(.*(?:sandbox|error while loading).*)", message, re.IGNORECASE)
    if "No usable sandbox" in message:
        return "Chromium has no usable sandbox: install chromium-sandbox, or allow unprivileged user namespaces"
    return (complaint[1] if complaint else re.sub(r"^\w+\.\w+: ", "", message.partition("\n")[0]))[:300]


class Bridge:
    """The asyncio loop that Playwright needs, in a thread of its own so that it works beside any reactor."""

    def __init__(self, reactor: IReactor) -> None:
        self._reactor = reactor

    def start(self) -> None:
        self._loop = asyncio.new_event_loop()
        # When a browser dies, Playwright leaves failed futures that nobody awaits. The pages' records tell of it.
        self._loop.set_exception_handler(lambda loop, context: None)
        threading.Thread(target=self._work, name="walker-browser", daemon=True).start()

    def run(self, coroutine: Coroutine[object, None, T]) -> Deferred[T]:
        """Cancelling the Deferred gives up on the result. It does not stop the coroutine."""
        result: Deferred[T] = Deferred()
        future = asyncio.run_coroutine_threadsafe(coroutine, self._loop)
        future.add_done_callback(lambda _: self._reactor.callFromThread(_deliver, future, result))
        return result

    def callSoon(self, function: Callable[[], object]) -> None:
        with suppress(RuntimeError):  # the loop is closed
            self._loop.call_soon_threadsafe(function)

    def stop(self) -> None:
        self.callSoon(self._loop.stop)

    def _work(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop):  # which cancels what is left, and closes the loop
            self._loop.run_forever()


def _deliver(future: Future[T], result: Deferred[T]) -> None:
    if result.called:
        return
    if future.cancelled():
        result.cancel()
    elif error := future.exception():
        result.errback(error)
    else:
        result.callback(future.result())
