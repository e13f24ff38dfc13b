"""The command ``walker crawl``."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from walker.cli.console import Verbosity, say
from walker.config.arguments import readOptions, refuseFiles


def main(arguments: Sequence[str]) -> int:
    targets, options = readOptions("walker crawl", "Walk a site, and write a record for each URL.", arguments)
    refuseFiles(targets)

    from walker._util.reactor import globalReactor
    from walker.cli.running import progress, runCrawl, startLogging
    from walker.config.plan import Plan
    from walker.outputs.summary import Outcome

    startLogging()
    reactor = globalReactor()
    kept = [options[name] for name in ("store", "items", "warc", "mirror") if name in options]
    if "-" not in kept and not (kept and sys.stdout.isatty()):
        options.setdefault("output", "-")
    outcome = Outcome(listsRoutine=Verbosity.isVerbose)
    plan = Plan(targets, options)
    if plan.inherited:
        say(f"Keeping the stored {', '.join(f'--{name}' for name in plan.inherited)}. To drop one, add --unset NAME.")
    if any(options.get(name, "").lower().endswith(".json") for name in ("output", "items")):
        say("A .json file gets JSON Lines: one object a line, and not one array.")
    sender = plan.makeSender(reactor, [outcome, *progress()])
    status, lines = outcome.conclude(sender, runCrawl(sender))
    for line in lines:
        say(line)
    return status
