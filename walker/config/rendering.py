"""The plugins that ``--render`` and its options ask for."""

from __future__ import annotations

from walker._util.reactor import IReactor
from walker.config.options import OptionValues
from walker.errors import UsageError
from walker.render.installation import findBrowser
from walker.store.settings import StoredSettings

#: The options that are also arguments of `Renderer`.
_ARGUMENTS = {"render-if-needed": "ifNeeded", "wait-for": "waitFor", "browser": "browser", "tabs": "tabs"}
_TERMS = {"render": "render", "render-if-needed": "renderIfNeeded", "wait-for": "waitFor"}


def isWanted(options: OptionValues) -> bool:
    return bool(options.get("render") or options.get("render-if-needed"))


def withStored(options: OptionValues, terms: StoredSettings) -> OptionValues:
    """A crawl that is taken from its store is rendered as it was, unless `options` say how."""
    stored = {option: terms[term] for option, term in _TERMS.items() if terms.get(term)}
    return dict(options) if isWanted(options) else {**stored, **options}


def checkOptions(options: OptionValues) -> None:
    if not isWanted(options):
        # --browser and --tabs describe the machine, so a file of options may always hold them.
        if "wait-for" in options:
            raise UsageError("--wait-for needs --render or --render-if-needed")
        return
    if options.get("tabs") == 0:
        raise UsageError("--tabs must be 1 or more")
    findBrowser(options.get("browser"))


def pluginsFor(options: OptionValues, reactor: IReactor) -> list[object]:
    if not isWanted(options):
        return []
    from walker.render.renderer import Renderer

    return [Renderer(**{argument: options[name] for name, argument in _ARGUMENTS.items() if name in options})]
