"""
Everything that the engine knows of its parts and plugins.

A method marked *plain* must return at once. Any other may return a value, a Deferred or a coroutine, and
is awaited. A published interface never grows: a new ability is a new interface.
"""

from __future__ import annotations

from collections.abc import Awaitable, Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from zope.interface import Attribute, Interface

if TYPE_CHECKING:
    from twisted.python.failure import Failure

    from walker.engine.sender import WalkerSender
    from walker.model.link import Link, Refusal, Skip
    from walker.model.page import Page, Result
    from walker.model.visit import Visit
    from walker.model.work import Batch, Pace

__all__ = [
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
    "ILifecycle",
    "ILinkFilter",
    "ILinkParser",
    "ILinkSkippedHook",
    "ILoopPreventer",
    "IOutput",
    "IPaceHook",
    "IPluginMaker",
    "IStore",
    "ITargetHook",
    "IVisitFilter",
]

T = TypeVar("T")
Eventually: TypeAlias = T | Awaitable[T]


class ILinkFilter(Interface):
    def allowLink(link: Link, page: Page) -> bool | Refusal:
        """
        *Plain.* Whether to queue a link that has not been seen. All filters must agree.

        A refusal does not mark the link as seen. A filter that raises refuses.
        """


class ILoopPreventer(Interface):
    def isLoop(link: Link, page: Page) -> bool | str:
        """
        *Plain.* Whether a link that every filter allows leads into a trap. A string names the trap.

        It is asked after the page's end hooks, so it may keep counts.
        """


class IVisitFilter(Interface):
    def allowVisit(visit: Visit) -> bool | Refusal:
        """*Plain.* Whether a queued URL is still wanted when its turn comes. A refusal is final."""


class ILinkSkippedHook(Interface):
    def notifyLinkSkipped(skip: Skip) -> None:
        """*Plain.* A URL was refused. It is told once for each page that links to it."""


class ITargetHook(Interface):
    def notifyTarget(url: str) -> Eventually[None]:
        """A target is about to be queued."""


class IDownloadStartHook(Interface):
    def notifyDownloadStart(visit: Visit) -> Eventually[None]:
        """A URL is about to be requested for the first time. The request waits for this."""


class IDownloadEndHook(Interface):
    def notifyDownloadEnd(page: Page) -> Eventually[None]:
        """A 2xx or 3xx arrived and was parsed. The page is not finished until this is."""


class IDownloadFailedHook(Interface):
    def notifyDownloadFailed(visit: Visit, failure: Failure) -> Eventually[None]:
        """The last try failed. ``failure.value`` is a `DownloadError`."""


class ICrawlExhaustedHook(Interface):
    def notifyCrawlExhausted(sender: WalkerSender) -> Eventually[None]:
        """Nothing is queued, delayed or in flight. Add a new target and the crawl goes on."""


class IFactHook(Interface):
    def notifyFact(key: str, value: Any) -> None:
        """*Plain.* An earlier run or another worker passed this to ``WalkerSender.learn``."""


class IPaceHook(Interface):
    def notifyPace(host: str, pace: Pace) -> None:
        """*Plain.* The crawl has learnt how gently to treat a host, from its robots.txt or from its answers."""


class IOutput(Interface):
    def write(result: Result) -> None:
        """
        *Plain.* Take a result, after its hooks, in the same step in which the frontier finishes it.

        So whenever a store commits, it and the output hold the same URLs.
        """


class ICheckpointed(Interface):
    """An output that takes part in a store's commits, so that a crash repeats nothing in it."""

    name: str = Attribute("What the store knows it by: the same in every run.")

    def checkpoint() -> Any:
        """*Plain.* Make all that is written outlast this process, and return a JSON value that marks the place."""

    def restore(checkpoint: Any) -> bool:
        """
        *Plain.* Go back to `checkpoint`, before ``open``. It is None if this output has had none.

        Return False to start afresh instead, and be given the stored results again.
        """


class ILifecycle(Interface):
    """Optional on any part or plugin."""

    def open(sender: WalkerSender) -> Eventually[None]:
        """The crawl is about to start. If this fails, it does not."""

    def close() -> Eventually[None]:
        """The crawl is over, for whatever reason. Called on each part that was opened."""


class ILinkParser(Interface):
    def parse(page: Page) -> Eventually[Iterable[Link]]:
        """The links in a 2xx page."""


class ICollector(Interface):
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
    def wrapCollector(collector: ICollector) -> ICollector:
        """*Plain.* Return the collector to use in place of `collector`, usually one that calls it."""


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

    def learn(key: str, value: Any) -> Eventually[None]:
        """Keep a JSON value with the crawl, for `Batch.facts`."""


class IStore(Interface):
    """A frontier whose queue outlasts the run. If the crawl's one site is down, the run ends and leaves it queued."""

    resumed: Any = Attribute("The run that was gone on with, or None if a new one was started.")
    keepText: bool = Attribute("Whether it keeps each page's text, beside its links and anchors.")


class IPluginMaker(Interface):
    """Provide this and ``twisted.plugin.IPlugin``, and ``--plugin NAME[=ARGUMENT]`` finds the plugin."""

    name: str = Attribute("What follows --plugin.")
    description: str = Attribute("One line, for `walker plugins`.")

    def makePlugin(reactor: Any, argument: str | None) -> object:
        """*Plain.* Make the plugin. Leave I/O to ``ILifecycle.open``."""
