"""From a crawl's options to its sender: the settings, the store, the renderer and the outputs."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import fields

from walker._util.files import checkWritable, isSameFile
from walker._util.reactor import IReactor
from walker.config.options import OPTIONS, OptionValues
from walker.config.plugins import loadPlugin
from walker.config.urlfile import readURLs
from walker.config.values import didYouMean
from walker.engine.fetching.throttle import SharedHosts
from walker.engine.sender import WalkerSender
from walker.errors import UsageError
from walker.interfaces import IBrowserHook, ICollector, IFrontier
from walker.model.settings import SettingError, Settings
from walker.model.urls import parseTarget, routeOf
from walker.outputs.tables import ItemsOutput, tableFor
from walker.render.installation import findBrowser
from walker.store.runs import FIXED_SETTINGS, PACE_LIMITS, Run

_SETTINGS = {field.name for field in fields(Settings)}
_DEFAULTS = Settings()
_WRITTEN = ("output", "items", "store", "warc")
_RENDERING = ("render", "render-if-needed")
_HOW_TO_RENDER = ("wait-for", "click", "no-expand")
#: The options that are arguments of `Renderer`, and those of a store.
_OF_THE_RENDERER = {"render-if-needed": "ifNeeded", "wait-for": "waitFor"}
_OF_THE_RENDERER |= {name: name for name in ("browser", "tabs", "click", "screenshots")}
_OF_A_FILE = {"refresh": "refresh", "restart": "restart", "keep-runs": "keepRuns"}
_OF_POSTGRESQL = {"refresh": "refresh", "crawl": "name", "lease-time": "leaseTime"}
#: The options that a store keeps. No other is taken from one, whatever it holds.
_STORED = [
    *(name for name, option in OPTIONS.items() if option.setting in (*FIXED_SETTINGS, *PACE_LIMITS)),
    *("no-links", "extract", "max-pages", "keep-runs", *_RENDERING, *_HOW_TO_RENDER),
]


class Plan:
    """
    A crawl as its options describe it, checked as far as can be before anything starts or forks.

    `options` are values by long name, as `readOptions` and `readMapping` give them. An option that the store has
    holds until it is given anew or named in ``unset``. With no target, the store's targets are taken too.
    """

    def __init__(self, targets: Sequence[str], options: OptionValues) -> None:
        self.options = {"assets": True, **options} if options.get("convert-links") else dict(options)
        listed = [url for path in options.get("urls", ()) for url in readURLs(path)]
        self.targets = [*map(parseTarget, targets), *listed]
        if not self.targets and "urls" in options:
            raise UsageError("--urls has no URL in it")
        self._isShared = "://" in options.get("store", "")
        self._checkStore()
        self._checkFiles()
        #: The options that were taken from the store.
        self.inherited: OptionValues = {}
        if run := self._lastRun():
            self._inheritFrom(run)
        if "screenshots" in options and not self._isRendered:
            self.options["render"] = True
        self.targets[: len(targets)] = map(self._targetFrom, targets)
        self.settings = _settingsFrom(self.options)
        self._checkRequests()
        self._checkRendering()
        if not self.targets and "replay" in options:
            from walker.replay.index import targetsIn

            self.targets = list(map(self._targetFrom, targetsIn(options["replay"])))
        if not self.targets:
            raise UsageError("give a URL to start from")

    def makeSender(
        self,
        reactor: IReactor,
        plugins: Iterable[object] = (),
        *,
        collector: ICollector | None = None,
        frontier: IFrontier | None = None,
        hosts: SharedHosts | None = None,
    ) -> WalkerSender:
        """`plugins` come after the user's and before the outputs. The other arguments go to `WalkerSender`."""
        users = [loadPlugin(spec, reactor) for spec in self.options.get("plugin", ())]
        if not self._isRendered and (hook := next(filter(IBrowserHook.providedBy, users), None)):
            raise UsageError(f"{type(hook).__name__} acts in the browser, which needs --render or --render-if-needed")
        every = [*self._renderers(), *users, *plugins, *self._outputs()]
        return WalkerSender(
            reactor,
            self.targets,
            plugins=every,
            settings=self.settings,
            collector=collector or self._archive(),
            frontier=self._store() if frontier is None else frontier,
            hosts=hosts,
        )

    def _lastRun(self) -> Run | None:
        if "store" not in self.options or (self.targets and "all" in self.options.get("unset", ())):
            return None
        if self._isShared:
            return _sharedRun(self.options, mustExist=not self.targets)
        from walker.store.sqlite.reader import StoredCrawl
        from walker.store.sqlite.writer import lastRunIn

        if self.targets or not os.path.exists(self.options["store"]):
            return lastRunIn(self.options["store"])
        with StoredCrawl(self.options["store"]) as stored:
            return stored.run

    def _inheritFrom(self, run: Run) -> None:
        stored = run.settings | run.limits | {"noLinks": not run.settings.get("followLinks", True)}
        unset = set(self.options.get("unset", ()))
        if unset.union(self.options).intersection(_RENDERING):  # either one says anew how to render
            unset.update(_RENDERING, () if self._isRendered else _HOW_TO_RENDER)
        if "rate" in unset:
            unset.add("burst")
        for name in () if "all" in unset else _STORED:
            value, default = stored.get(OPTIONS[name].setting), getattr(_DEFAULTS, OPTIONS[name].setting, False)
            isDefault = value == (list(default) if isinstance(default, tuple) else default) or value == []
            if not (value is None or isDefault or name in unset or name in self.options):
                self.inherited[name] = value
        self.options |= self.inherited
        if not self.targets:
            self.targets = run.targets
            self.options.setdefault("credential-origin", [url for url in run.targets if url not in run.addedTargets])

    @property
    def _isRendered(self) -> bool:
        return any(map(self.options.get, _RENDERING))

    def _targetFrom(self, text: str) -> str:
        return parseTarget(text) + (routeOf(text.strip()) if self._isRendered else "")

    def _argumentsFor(self, names: dict[str, str]) -> OptionValues:
        return {argument: self.options[name] for name, argument in names.items() if name in self.options}

    def _store(self) -> IFrontier | None:
        if self._isShared:
            from walker.store.postgres.frontier import SharedCrawl

            return SharedCrawl(self.options["store"], **self._argumentsFor(_OF_POSTGRESQL))
        if "store" in self.options:
            from walker.store.sqlite.crawlfile import CrawlFile

            return CrawlFile(self.options["store"], **self._argumentsFor(_OF_A_FILE))
        return None

    def _renderers(self) -> Iterator[object]:
        if self._isRendered:
            from walker.render.renderer import Renderer

            yield Renderer(expand=not self.options.get("no-expand"), **self._argumentsFor(_OF_THE_RENDERER))

    def _archive(self) -> ICollector | None:
        if "replay" not in self.options:
            return None
        from walker.replay import WARCCollector

        return WARCCollector(*self.options["replay"])

    def _outputs(self) -> Iterator[object]:
        if "output" in self.options:
            fields = [*self.options.get("fields", ()), *(["screenshot"] if "screenshots" in self.options else [])]
            yield tableFor(self.options["output"], fields, self.settings.extract)
        if "items" in self.options:
            yield ItemsOutput(self.options["items"])
        if "warc" in self.options:
            from walker.outputs.warc import WARCOutput

            yield WARCOutput(self.options["warc"])
        if "mirror" in self.options:
            from walker.outputs.mirror import MirrorOutput

            yield MirrorOutput(self.options["mirror"], convertLinks=self.options.get("convert-links", False))

    def _checkStore(self) -> None:
        for option in ("refresh", "keep-runs", "unset"):
            if self.options.get(option) and "store" not in self.options:
                raise UsageError(f"--{option} needs --store")
        for option in ("crawl", "lease-time"):
            if option in self.options and not self._isShared:
                raise UsageError(f"--{option} needs --store postgresql://...")
        if "keep-runs" in self.options and self._isShared:
            raise UsageError("a shared crawl has one run: give --keep-runs to `walker snapshot`")
        for name in self.options.get("unset", ()):
            if name not in (*_STORED, "all"):
                hint = didYouMean(name, _STORED) or f": give all, or any of {', '.join(_STORED)}"
                raise UsageError(f"--unset {name} is not an option that a store keeps{hint}")

    def _checkFiles(self) -> None:
        options, archives = self.options, self.options.get("replay", ())
        if missing := next((path for path in archives if not os.path.isfile(path)), None):
            raise UsageError(f"--replay needs a WARC file, and there is no file {missing}")
        if options.get("convert-links") and "mirror" not in options:
            raise UsageError("--convert-links needs --mirror")
        if name := next((each for each in ("mirror", "screenshots") if os.path.isfile(options.get(each, ""))), None):
            raise UsageError(f"--{name} needs a folder, and {options[name]} is a file")
        inputs = [*options.get("urls", ()), *archives, options.get("cookies"), options.get("ca-file")]
        written = [name for name in _WRITTEN if name in options and not (name == "store" and self._isShared)]
        for number, name in enumerate(written):
            checkWritable(f"--{name}", path := options[name], inputs, mustBeFile=name == "store")
            if other := next((each for each in written[:number] if isSameFile(path, options[each])), None):
                raise UsageError(f"--{name} would overwrite --{other}: {path}")

    def _checkRendering(self) -> None:
        if self._isRendered:
            if self.options.get("tabs") == 0:
                raise UsageError("--tabs must be 1 or more")
            findBrowser(self.options.get("browser"))
        # --browser and --tabs describe the machine, so a config file may hold them.
        elif given := next((f"--{name}" for name in _HOW_TO_RENDER if self.options.get(name)), None):
            raise UsageError(f"{given} needs --render or --render-if-needed")
        elif "responses" in self.options.get("fields", ()):
            raise UsageError("--fields responses needs --render or --render-if-needed")

    def _checkRequests(self) -> None:
        from walker.http.agent import Agent

        if self.settings.login and "replay" in self.options:
            raise UsageError("--replay needs no --login: the archive has the pages as they were after signing in")
        if self.settings.login:
            parseTarget(self.settings.login)
        Agent.check(self.settings)


def _sharedRun(options: OptionValues, *, mustExist: bool) -> Run | None:
    from walker.store.postgres import crawls
    from walker.store.postgres.database import Database
    from walker.store.postgres.outages import LONGEST_PAUSE, Outage

    with closing(Database(options["store"])) as database:
        read, name = crawls.statusOf if mustExist else crawls.findCrawl, options.get("crawl", crawls.DEFAULT_NAME)
        while True:
            try:
                return status.run if (status := read(database, name)) else None
            except Outage:  # a worker waits for a server that is starting
                time.sleep(LONGEST_PAUSE)


def _settingsFrom(options: OptionValues) -> Settings:
    given = {OPTIONS[name].setting: value for name, value in options.items() if name in OPTIONS}
    given["keepBodies"] = bool(
        options.keys() & {"plugin", "warc", "mirror"} or options.get("extract") or "body" in options.get("fields", ())
    )
    if "no-links" in options:
        given["followLinks"] = not options["no-links"]
    for name in ("headers", "loginFields", "extract"):
        given[name] = dict(given.get(name, ()))
    try:
        return Settings(**{name: value for name, value in given.items() if name in _SETTINGS})
    except SettingError as error:
        option = next(each for each in OPTIONS.values() if each.setting == error.setting)
        raise UsageError(f"--{option.name} {error.complaint}") from None
