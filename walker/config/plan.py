"""A crawl's checked options, from which its sender is made."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import fields, replace

from walker._util.reactor import IReactor
from walker.config import rendering, stores
from walker.config.options import OPTIONS, OptionValues
from walker.config.plugins import loadPlugin
from walker.config.urlfile import readURLs
from walker.engine.sender import WalkerSender
from walker.engine.slots import SharedHosts
from walker.errors import UsageError
from walker.interfaces import ICollector, IFrontier
from walker.model.settings import SettingError, Settings
from walker.model.targets import parseTarget
from walker.outputs.sinks import whyUnwritable
from walker.outputs.tables import tableFor
from walker.store.settings import StoredSettings

_SETTINGS = {field.name for field in fields(Settings)}
_WRITTEN = ("output", "items", "store", "warc")


class Plan:
    """
    A crawl as its options describe it, checked as far as can be before anything starts or forks.

    `options` are values by long name, as `readOptions` and `readMapping` give them.
    """

    def __init__(self, targets: Sequence[str], options: OptionValues) -> None:
        if options.get("convert-links"):
            options = {"assets": True, **options}
        self.options = dict(options)
        listed = [url for path in options.get("urls", ()) for url in readURLs(path)]
        self.targets = [*map(parseTarget, targets), *listed]
        stores.checkOptions(options)
        if not self.targets and "urls" in options:
            raise UsageError("--urls has no URL in it")
        self.settings = _settingsFrom(options, {})
        self._checkFiles()
        self._checkRequests()
        if not self.targets and "replay" in options and not os.path.exists(options.get("store", "")):
            from walker.replay.archive import firstURLIn

            self.targets = [parseTarget(firstURLIn(options["replay"][0]))]
        if not self.targets:
            self.targets, stored = stores.storedCrawl(options)
            self.settings = _settingsFrom(options, stored)
            self.options = rendering.withStored(options, stored)
        rendering.checkOptions(self.options)
        self.settings = replace(
            self.settings, keepBodies="plugin" in options or bool(self.settings.extract) or self._needsBodies
        )

    @property
    def _needsBodies(self) -> bool:
        return "warc" in self.options or "mirror" in self.options or "body" in self.options.get("fields", ())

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
        if frontier is None:
            frontier = stores.frontierFor(self.options)
        users = [loadPlugin(spec, reactor) for spec in self.options.get("plugin", ())]
        every = [*rendering.pluginsFor(self.options, reactor), *users, *plugins, *self._outputs()]
        return WalkerSender(
            reactor,
            self.targets,
            plugins=every,
            settings=self.settings,
            collector=collector or self._archive(),
            frontier=frontier,
            hosts=hosts,
        )

    def _archive(self) -> ICollector | None:
        if "replay" not in self.options:
            return None
        from walker.replay import WARCCollector

        return WARCCollector(*self.options["replay"])

    def _outputs(self) -> Iterable[object]:
        if "output" in self.options:
            yield tableFor(self.options["output"], self.options.get("fields", ()), self.settings.extract)
        if "items" in self.options:
            from walker.outputs.items import ItemsOutput

            yield ItemsOutput(self.options["items"])
        if "warc" in self.options:
            from walker.outputs.warc import WARCOutput

            yield WARCOutput(self.options["warc"])
        if "mirror" in self.options:
            from walker.outputs.mirror import MirrorOutput

            yield MirrorOutput(self.options["mirror"], convertLinks=self.options.get("convert-links", False))

    def _checkFiles(self) -> None:
        archives = self.options.get("replay", ())
        if missing := next((path for path in archives if not os.path.isfile(path)), None):
            raise UsageError(f"--replay needs a WARC file, and there is no file {missing}")
        if self.options.get("convert-links") and "mirror" not in self.options:
            raise UsageError("--convert-links needs --mirror")
        read = [*self.options.get("urls", ()), *archives, self.settings.cookies, self.settings.caFile]
        taken = {os.path.realpath(path): "an input" for path in read if path and path != "-"}
        for option in _WRITTEN:
            path = self.options.get(option)
            if path is None or (option == "store" and "://" in path):
                continue
            if reason := whyUnwritable(path) or (option == "store" and path == "-" and "it must be a file"):
                raise UsageError(f"--{option} cannot write {path}: {reason}")
            if (other := taken.setdefault(os.path.realpath(path), f"--{option}")) != f"--{option}":
                raise UsageError(f"--{option} would overwrite {other}: {path}")
        if os.path.isfile(self.options.get("mirror", "")):
            raise UsageError(f"--mirror needs a folder, and {self.options['mirror']} is a file")

    def _checkRequests(self) -> None:
        from walker.http.agent import Agent

        if self.settings.login and "replay" in self.options:
            raise UsageError("--replay needs no --login: the archive has the pages as they were after signing in")
        if self.settings.login:
            parseTarget(self.settings.login)
        Agent.check(self.settings)


def _settingsFrom(options: OptionValues, stored: StoredSettings) -> Settings:
    given = stored | {OPTIONS[name].setting: value for name, value in options.items() if name in OPTIONS}
    if "no-links" in options:
        given["followLinks"] = not options["no-links"]
    for name in ("headers", "loginFields", "extract"):
        given[name] = dict(given.get(name, ()))
    try:
        return Settings(**{name: value for name, value in given.items() if name in _SETTINGS})
    except SettingError as error:
        option = next(each for each in OPTIONS.values() if each.setting == error.setting)
        raise UsageError(f"--{option.name} {error.complaint}") from None
