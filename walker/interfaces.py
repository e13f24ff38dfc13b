"""
The interfaces between the engine, its parts and its plugins.

A method marked *plain* must return at once. Any other may return a value, a Deferred or a coroutine, and
is awaited. A published interface never grows: a new ability is a new interface.
"""

from __future__ import annotations

from collections.abc import Awaitable, Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from zope.interface import Attribute, Interface

from walker._util.jsontext import JSON
from walker.model.link import Link, Refusal, Skip
from walker.model.page import Page
from walker.model.result import Result
from walker.model.settings import Settings
from walker.model.stats import Stats
from walker.model.steering import Item
from walker.model.visit import Batch, Pace, Request, Visit

if TYPE_CHECKING:  # parser processes and reports have no other use for Twisted, which is slow to import
    from twisted.internet.defer import Deferred
    from twisted.python.failure import Failure

    from walker._util.reactor import IReactor

__all__ = [
    "IAuditRule",
    "IBrowserHook",
    "ICheckpointed",
    "ICollector",
    "ICollectorWrapper",
    "ICrawlExhaustedHook",
    "ICredentialed",
    "IDownloadEndHook",
    "IDownloadFailedHook",
    "IDownloadStartHook",
    "IFactHook",
    "IFrontier",
    "IItemHook",
    "ILifecycle",
    "ILinkFilter",
    "ILinkParser",
    "ILinkRanker",
    "ILinkSkippedHook",
    "ILoopPreventer",
    "IOutput",
    "IPaceHook",
    "IPluginMaker",
    "ISender",
    "ISteerableFrontier",
    "IStore",
    "ITargetHook",
    "IURLRewriter",
    "IVisitFilter",
    "IVisitHolder",
]

T = TypeVar("T")
Eventually: TypeAlias = T | Awaitable[T]


class ISender(Interface):
    """The crawl, as its plugins and parts see it. `WalkerSender` provides it."""

    reactor: IReactor = Attribute("The reactor, or the fake clock, that the crawl runs on.")
    settings: Settings = Attribute("The crawl's `Settings`.")
    stats: Stats = Attribute("The crawl's `Stats`, which are kept up to date.")
    targets: list[str] = Attribute("Every target given so far, as a URL without a password.")
    addedTargets: Collection[str] = Attribute("Those of `targets` that were first given after the crawl was started.")
    plugins: Sequence[object] = Attribute("The plugins that were passed in.")
    frontier: IFrontier = Attribute("The queue.")
    paused: bool = Attribute("Whether `pause` is in force.")
    hasCredentials: bool = Attribute("Whether the crawl signs in, by its settings or by a password in a target.")
    cookies: object = Attribute("The cookie jar, which `HTTPCollector` sets as it opens. None with no jar.")

    def addTargets(targets: Iterable[str]) -> None:
        """Queue more URLs at depth 0, and widen the scope to them."""

    def addTarget(
        url: str,
        *,
        data: Mapping[str, object] | None = None,
        priority: float = 0,
        request: Request | None = None,
        again: bool = False,
    ) -> Deferred[Stats]:
        """Queue one target, with the keywords of ``page.follow``. Fires when all that it leads to is finished."""

    def fetch(url: str | Visit, request: Request | None = None) -> Deferred[Page]:
        """
        Make one request now, whether or not the URL has been seen, and return the response whatever its status.

        It obeys robots.txt and the visit filters, waits its turn on the host, and is retried like any other.
        It follows no redirect, makes no record and fires no hook. It fails with `RequestRefused` if it is
        forbidden, and with `DownloadError` if no usable response comes.
        """

    def learn(key: str, value: JSON) -> None:
        """Keep a fact with the crawl. A resumed run and other workers get it through `IFactHook`."""

    def requireBodies() -> None:
        """Download every body in full from now on, even at a refresh where it has not changed."""

    def pause() -> None:
        """Start no new request, and stop the crawl's clock. Requests that are open run to their end."""

    def resume() -> None:
        """Undo `pause`."""

    def stopService() -> Deferred[Stats]:
        """Stop the crawl. The Deferred fires when every part is closed."""


class IURLRewriter(Interface):
    """A plugin that gives several spellings of a URL one form, so that they make one page."""

    def rewriteURL(url: str) -> str:
        """*Plain.* The URL to use for a link, a redirect or a followed GET. It comes before the duplicate check."""


class ILinkFilter(Interface):
    """A plugin that decides which links are queued."""

    def allowLink(link: Link, page: Page) -> bool | Refusal:
        """
        *Plain.* Whether to queue a link that has not been seen. All filters must agree.

        A refusal does not mark the link as seen. A filter that raises refuses.
        """


class ILoopPreventer(Interface):
    """A plugin that recognises crawler traps."""

    def isLoop(link: Link, page: Page) -> bool | str:
        """
        *Plain.* Whether a link that every filter allows leads into a trap. A string names the trap.

        It is asked after the page's end hooks, so it may keep counts.
        """


class ILinkRanker(Interface):
    """A plugin that decides which links are fetched first."""

    def rankLink(link: Link, page: Page) -> float:
        """*Plain.* What to add to the priority of a link that is about to be queued. Higher goes first."""


class IVisitFilter(Interface):
    """A plugin that has the last word before a request."""

    def allowVisit(visit: Visit) -> bool | Refusal:
        """*Plain.* Whether to request a URL whose turn has come, from the queue or `fetch`. A refusal is final."""


class IVisitHolder(Interface):
    """
    A plugin that can keep a URL in the queue although its turn has come, while others go ahead.

    It is asked only if the frontier is one of walker's own.
    """

    def holdVisit(visit: Visit) -> Deferred[None] | None:
        """*Plain.* None lets the visit go on. A Deferred holds it, and this is asked again once that has fired."""

    def notifyOnlyHeld() -> None:
        """*Plain.* The crawl can do nothing more until a held visit is let go."""


class ILinkSkippedHook(Interface):
    """A plugin that is told of each URL that is not requested."""

    def notifyLinkSkipped(skip: Skip) -> None:
        """*Plain.* A URL was refused. It is told once for each page that links to it."""


class ITargetHook(Interface):
    """A plugin that is told of each target."""

    def notifyTarget(url: str) -> Eventually[None]:
        """A target is about to be queued."""


class IDownloadStartHook(Interface):
    """A plugin that is told before each download."""

    def notifyDownloadStart(visit: Visit) -> Eventually[None]:
        """
        A URL is about to be requested for the first time. The request waits for this.

        If it does wait, and the plugin is an `IVisitFilter` too, that is asked again afterwards.
        """


class IDownloadEndHook(Interface):
    """A plugin that is given each page."""

    def notifyDownloadEnd(page: Page) -> Eventually[None]:
        """A 2xx or 3xx arrived and was parsed. The page is not finished until this is."""


class IItemHook(Interface):
    """A plugin that is given each item, like a Scrapy pipeline."""

    def notifyItem(item: Item, page: Page) -> Eventually[None]:
        """
        ``page.emit`` was given `item`. Outputs get it afterwards, with any changes.

        The page is finished only when this has returned for all its items. If it raises, the page is tried again.
        """


class IDownloadFailedHook(Interface):
    """A plugin that is told of each URL that failed."""

    def notifyDownloadFailed(visit: Visit, failure: Failure) -> Eventually[None]:
        """The last try failed. ``failure.value`` is a `DownloadError`."""


class ICrawlExhaustedHook(Interface):
    """A plugin that is told when the queue is empty."""

    def notifyCrawlExhausted(sender: ISender) -> Eventually[None]:
        """Nothing is queued, delayed or in flight. Add a new target, or wait for one, and the crawl goes on."""


class IFactHook(Interface):
    """A plugin that is given what the crawl has learnt elsewhere."""

    def notifyFact(key: str, value: Any) -> None:
        """*Plain.* An earlier run or another worker passed this to `ISender.learn`."""


class IPaceHook(Interface):
    """A plugin that is told when a host's pace changes."""

    def notifyPace(host: str, pace: Pace) -> None:
        """*Plain.* The crawl has learnt how gently to treat a host, from its robots.txt or from its answers."""


class IOutput(Interface):
    """A plugin that writes results somewhere."""

    def write(result: Result) -> None:
        """
        *Plain.* Take a result, after its hooks, in the same step in which the frontier finishes it.

        So whenever a store commits, it and the output hold the same URLs. If it raises, the page is not finished: it
        is tried again, and the crawl stops if that keeps failing.
        """


class ICheckpointed(Interface):
    """An output that takes part in a store's commits, so that a crash repeats nothing in it."""

    name: str = Attribute("What the store knows it by: the same in every run.")

    def checkpoint() -> JSON:
        """*Plain.* Make all that is written outlast this process, and return a JSON value that marks the place."""

    def restore(checkpoint: JSON) -> bool:
        """
        *Plain.* Go back to `checkpoint`, before ``open``. It is None if this output has had none.

        Return False to start afresh instead, and be given the stored results again.
        """


class ILifecycle(Interface):
    """A part or plugin that needs opening and closing."""

    def open(sender: ISender) -> Eventually[None]:
        """The crawl is about to start. If this fails, it does not."""

    def close() -> Eventually[None]:
        """The crawl is over, for whatever reason. Called on each part that was opened."""


class ILinkParser(Interface):
    """The part that finds a page's links."""

    def parse(page: Page) -> Eventually[Iterable[Link]]:
        """The links in a 2xx page."""


class ICollector(Interface):
    """The part that makes HTTP requests."""

    def collect(visit: Visit) -> Eventually[Page]:
        """
        Make one request, as ``visit.request`` describes it, and return the answer whatever its status.

        Follow no redirect and try nothing twice. Fail with `DownloadError` where no usable answer comes.
        When cancelled, hang up. robots.txt is fetched this way too, as a visit of kind ``robots``.
        """


class ICredentialed(Interface):
    """A collector that holds secrets, and must know which origins may have them."""

    def trust(target: str) -> None:
        """*Plain.* The user named this URL. It may hold a password, which no other part is shown."""


class ICollectorWrapper(Interface):
    """A plugin that stands between the engine and the collector, like a Scrapy downloader middleware."""

    def wrapCollector(collector: ICollector) -> ICollector:
        """
        *Plain.* Return the collector to use in place of `collector`, usually one that calls it.

        `collector` returns a Deferred, and each request through it waits its turn on the host.
        """


class IBrowserHook(Interface):
    """A plugin that acts on each rendered page, in the browser."""

    async def actInBrowser(tab: Any, visit: Visit) -> str | None:
        """
        `tab` is Playwright's page, once it has settled and before walker reads it.

        This runs on asyncio in the browser's thread, within the page's time limit. It may return the reason why the
        page is only partly read.
        """


class IFrontier(Interface):
    """
    The queue. It owns duplicates, each host's turn, retries that wait, and exhaustion.

    Work is leased, and every lease ends in `finish`, `giveBack` or `drop`. Calls take effect in the order
    in which they are made. A frontier that fails ends the crawl.

    It gets the clock and the limits from the sender, through `ILifecycle`. ``walker.testing.FrontierContract``
    tests all that is promised here.
    """

    def add(visits: Sequence[Visit]) -> Eventually[None]:
        """Queue each URL that is new. One that is still queued deeper moves up, and takes the new parent."""

    def unseen(urls: Sequence[str], depth: int) -> Eventually[Collection[str]]:
        """Those of `urls` that `add` would act on at `depth`."""

    def lease(count: int) -> Eventually[Batch]:
        """
        Hand out at most `count` visits that may start now, the shallowest of each host first.

        Under a depth limit, a level starts only when those above it are finished.
        """

    def follow(current: Visit, destination: Visit) -> Eventually[bool]:
        """
        Lease a redirect's destination at once, in the place that `current` holds on its host.

        Both stay on lease. False if the destination is not unseen, or a limit is in the way.
        """

    def reserve(url: str) -> Eventually[float]:
        """Book a turn for one more request under a lease, and return the seconds to wait for it."""

    def finish(result: Result, found: Sequence[Visit]) -> Eventually[None]:
        """End a lease for good and `add` what was found, as one step."""

    def giveBack(visit: Visit, delay: float) -> Eventually[None]:
        """End a lease, and hand out `visit` as it is now after `delay` seconds, ahead of its host's others."""

    def drop(visit: Visit) -> Eventually[None]:
        """End a lease for good with no request made. It costs neither a turn nor one of ``maxPages``."""

    def setPace(host: str, pace: Pace) -> Eventually[None]:
        """Replace a host's gap and limit. A pause is only ever lengthened."""

    def learn(key: str, value: JSON) -> Eventually[None]:
        """Keep a JSON value with the crawl, for `Batch.facts`."""


class ISteerableFrontier(Interface):
    """
    A frontier that keeps a visit's ``data``, ``priority`` and ``request``, as ``page.follow`` needs.

    It knows a visit by its ``key`` wherever `IFrontier` says URL, and leases higher priorities first. A visit that is
    added while its key is still queued changes the queued one as ``Visit.updatedBy`` says. ``unseen`` at depth -1
    gives the keys that have not been started.
    """


class IStore(Interface):
    """A frontier whose queue outlasts the run. If the crawl's one site is down, the run ends and leaves it queued."""

    resumed = Attribute("The run that was resumed, or None if a new one was started.")
    keepText: bool = Attribute("Whether it keeps each page's text, beside its links and anchors.")


class IAuditRule(Interface):
    """A rule of ``walker audit``. For one that looks at a page at a time, subclass `walker.PageRule`."""

    name: str = Attribute("What reports, baselines and --skip-rule call it, such as ``title-missing``.")
    severity: str = Attribute("``error``, ``warning`` or ``notice``.")
    why: str = Attribute("A sentence on why the issue matters.")
    remedy: str = Attribute("A sentence on how to mend it.")

    def audit(site: Any) -> Iterable[tuple[str, str]]:
        """
        *Plain.* Yield each URL that has the issue, with a few words on what is wrong there. It may block.

        `site` has ``rows``, one for each URL with the columns of ``walker pages``; ``pages``, those that are indexable
        HTML; and ``read(url)``, which gives a stored `Page`.
        """


class IPluginMaker(Interface):
    """A factory that ``--plugin NAME[=ARGUMENT]`` finds, if it provides ``twisted.plugin.IPlugin`` too."""

    name: str = Attribute("What follows --plugin.")
    description: str = Attribute("One line, for `walker plugins`.")

    def makePlugin(reactor: IReactor, argument: str | None) -> object:
        """
        *Plain.* Make the plugin. Leave I/O to ``ILifecycle.open``.

        It may take optional keywords too, which ``--plugin 'NAME(key=value)'`` gives.
        """
