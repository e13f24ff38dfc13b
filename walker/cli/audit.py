"""The ``walker audit`` command."""

from __future__ import annotations

from collections.abc import Sequence

from walker._util.status import DONE
from walker.cli.console import printLines
from walker.config import values
from walker.config.arguments import readOptions
from walker.config.checkoptions import AUDIT_OPTIONS
from walker.errors import UsageError

_DESCRIPTION = (
    "Find what is wrong with a site's pages for readers and search engines: titles, copies, canonical URLs, "
    "translations, sitemaps, redirects and speed. In place of a URL, give a built site's folder or a crawl file."
)
_PARSERS = {"bytes": values.size, "seconds": values.duration, "count": values.count}


def main(arguments: Sequence[str]) -> int:
    targets, options = readOptions("walker audit", _DESCRIPTION, arguments, {"auditing": AUDIT_OPTIONS})

    from walker._util.reactor import globalReactor
    from walker.auditing import RULES
    from walker.auditing.auditor import chooseRules
    from walker.auditing.model import SEVERITIES, Rule
    from walker.auditing.running import Audit
    from walker.cli.judging import failOnAmong, judge
    from walker.config.plugins import loadPlugin
    from walker.interfaces import IAuditRule

    plugins = [loadPlugin(spec, globalReactor()) for spec in options.pop("plugin", ())]
    own = [plugin for plugin in plugins if IAuditRule.providedBy(plugin)]
    units = {rule.name: rule.unit for rule in RULES}
    options["threshold"] = {name: _parsed(name, text, units) for name, text in options.get("threshold", ())}
    rules = chooseRules(own, options.get("skip-rule", ()), options["threshold"])
    if options.get("list-rules"):
        limits = {rule.name: _inWords(rule.threshold, rule.unit) for rule in rules if isinstance(rule, Rule)}
        printLines(f"{rule.name:<25}{rule.severity:<9}{limits.get(rule.name, ''):<6}{rule.why}" for rule in rules)
        return DONE
    failOn = {"error", *failOnAmong([*SEVERITIES, *units, *(rule.name for rule in own)], options)}
    failOn |= {"warning"} if "notice" in failOn else set()
    return judge(lambda: Audit(targets, options, rules=own), targets, options, failOn, plugins)


def _parsed(name: str, text: str, units: dict[str, str]) -> float:
    try:
        return _PARSERS[units[name]](text) if name in units else 0
    except ValueError as error:
        raise UsageError(f"--threshold {name} {error}") from None


def _inWords(threshold: float | None, unit: str) -> str:
    if threshold is None:
        return ""
    if unit == "seconds":
        return f"{threshold / 86400:g}d" if threshold >= 86400 else f"{threshold:g}s"
    return f"{threshold / 1e6:g}MB" if unit == "bytes" else f"{threshold:g}"
