"""The components of a sender."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from walker._util.jsontext import JSON
from walker._util.reactor import IReactor
from walker.engine.branches import Branches
from walker.engine.delivery import Delivery
from walker.engine.dispatch import Dispatch
from walker.engine.dropped import Dropped
from walker.engine.memory import MemoryBudget
from walker.engine.state import StateMachine
from walker.engine.throttle import Throttle
from walker.interfaces import ICollector, IFrontier, ILinkParser
from walker.model.settings import Settings
from walker.model.stats import Stats


@dataclass
class Parts:
    """The components of a sender, which all its runs share."""

    reactor: IReactor
    settings: Settings
    stats: Stats
    machine: StateMachine
    frontier: IFrontier
    #: The top of the chain: the outermost wrapper, or else the throttle.
    collector: ICollector
    throttle: Throttle
    parser: ILinkParser
    dispatch: Dispatch
    delivery: Delivery
    #: What opens before the frontier and closes after it, since a plugin may use it at any time.
    tools: Sequence[object]
    #: The built-in ones and the user's, in order.
    plugins: Sequence[object]
    learn: Callable[[str, JSON], None]
    #: Whether a hash route is part of a page's URL, as it is when pages are rendered.
    hasRoutes: bool = False
    needsBodies: bool = False
    dropped: Dropped = field(default_factory=Dropped)
    branches: Branches = field(default_factory=Branches)
    memory: MemoryBudget = field(default_factory=MemoryBudget)
