"""Tools for testing plugins and frontiers, with no network and no real time."""

from walker.testing.contract import FrontierContract
from walker.testing.web import Answer, MemoryWeb, resultOf

__all__ = ["Answer", "FrontierContract", "MemoryWeb", "resultOf"]
