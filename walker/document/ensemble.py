"""Scoring with gradient-boosted decision trees, in pure Python."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from itertools import accumulate
from operator import and_, getitem, mul, or_
from typing import TypeAlias

#: A leaf's value, or else a feature's index, a threshold, the tree for values up to it, and the tree for the rest.
Tree: TypeAlias = "int | tuple[int, float, Tree, Tree]"


class Ensemble:
    """
    A sum of decision trees.

    Walking each tree would take ten times longer than this. A set of leaves is the bits of one integer. Each feature's
    value rules some leaves out, which leaves one in each tree, and their values are added a binary digit at a time.
    """

    def __init__(self, trees: Sequence[Tree], features: int) -> None:
        self._values: list[int] = []
        # For each feature and threshold, the leaves that need a value up to it, and those that need one above it.
        self._splits: list[dict[float, list[int]]] = [defaultdict(lambda: [0, 0]) for _ in range(features)]
        everything = reduce(or_, map(self._add, trees))
        self._thresholds = [sorted(splits) for splits in self._splits]
        self._possible = [_possibleLeaves(splits, everything) for splits in self._splits]
        lowest = min(self._values)
        self._offset = lowest * len(trees)
        self._powers = [1 << digit for digit in range((max(self._values) - lowest).bit_length())]
        self._digits = [
            int("".join(["1" if value - lowest & power else "0" for value in reversed(self._values)]), 2)
            for power in self._powers
        ]

    def score(self, row: Sequence[float]) -> int:
        """The sum of the leaves that these values of the features lead to."""
        leaves: int = reduce(and_, map(getitem, self._possible, map(bisect_left, self._thresholds, row)))
        return self._offset + sum(map(mul, self._powers, map(int.bit_count, map(leaves.__and__, self._digits))))  # type: ignore[no-any-return]

    def _add(self, tree: Tree) -> int:
        """Number the leaves of a tree, and return the set of them."""
        if isinstance(tree, int):
            self._values.append(tree)
            return 1 << len(self._values) - 1
        feature, threshold, low, high = tree
        lower, higher = self._add(low), self._add(high)
        split = self._splits[feature][threshold]
        split[0] |= lower
        split[1] |= higher
        return lower | higher


def _possibleLeaves(splits: dict[float, list[int]], everything: int) -> list[int]:
    """For each interval between a feature's thresholds, the leaves that a value in it does not rule out."""
    ordered = [splits[threshold] for threshold in sorted(splits)]
    tooHighFor = accumulate((lower for lower, _ in ordered), or_, initial=0)
    tooLowFor = list(accumulate((higher for _, higher in reversed(ordered)), or_, initial=0))[::-1]
    return [everything & ~(high | low) for high, low in zip(tooHighFor, tooLowFor, strict=True)]
