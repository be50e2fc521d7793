"""In which order pairs go to a server, and when their sets do.

The C++ client follows the same plan, and tests/set_plans.json tests both.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

SetPair: TypeAlias = tuple[int, int]

# A set's next use, where there is no time to give.
NEVER = -2
UNKNOWN = -1


def order_pairs(pairs: Sequence[SetPair]) -> list[int]:
    """The pairs' places, in an order in which any stretch of them needs few sets.

    The sets are numbered breadth first, so that partners get near numbers (Cuthill and McKee,
    1969). The pairs then follow the Z curve, which walks a table in blocks of every size at once.
    """
    ranks = _rank_breadth_first(pairs)
    ranked = np.array([(ranks[query], ranks[train]) for query, train in pairs], np.int64)
    earlier, later = np.sort(ranked.reshape(-1, 2)).T
    along_curve = np.zeros_like(later)
    for bit in range(len(ranks).bit_length()):
        along_curve |= ((later >> bit & 1) << 1 | earlier >> bit & 1) << 2 * bit
    order: list[int] = np.argsort(along_curve, kind="stable").tolist()
    return order


def _rank_breadth_first(pairs: Sequence[SetPair]) -> dict[int, int]:
    partners: dict[int, list[int]] = {}
    for query, train in pairs:
        partners.setdefault(query, []).append(train)
        partners.setdefault(train, []).append(query)
    ranks: dict[int, int] = {}
    for root in partners:
        if root in ranks:
            continue
        ranks[root], queue = len(ranks), [root]
        for each in queue:  # It grows meanwhile.
            for partner in partners[each]:
                if partner not in ranks:
                    ranks[partner] = len(ranks)
                    queue.append(partner)
    return ranks


class Turn(NamedTuple):
    """When a pair is sent, and when each of its sets is next needed."""

    time: int
    next_uses: Mapping[int, int]


def take_turns(pairs: Sequence[SetPair], start: int, are_last: bool) -> list[Turn]:
    """For pairs that are sent in this order, from the time `start` on."""
    afterwards = NEVER if are_last else UNKNOWN
    next_use: dict[int, int] = {}
    turns = []
    for time, (query, train) in reversed(list(enumerate(pairs, start))):
        turns.append(Turn(time, {each: next_use.get(each, afterwards) for each in (query, train)}))
        next_use[query] = next_use[train] = time
    return turns[::-1]


class _Held(NamedTuple):
    size: int
    next_use: int


class SetPlan:
    """Decides which sets a server holds for one stream.

    A set goes just before its first pair and is released after its last. When the server cannot
    hold all that may be needed, the one that is needed latest makes room (Belady, 1966). Turns that
    are left out or taken out of order only cost uploads.
    """

    def __init__(self, most_bytes: int, most_sets: int) -> None:
        self._most_bytes, self._most_sets = most_bytes, most_sets
        self._held: dict[int, _Held] = {}  # In the order of their last use.
        self._bytes = 0
        self._finished: set[int] = set()

    def next(self, turn: Turn, sizes: Mapping[int, int]) -> tuple[list[int], list[int]]:
        """The sets to release before a pair, and those to send, even if that is over the limits."""
        send = [each for each in sizes if each not in self._held]
        for each in send:
            self._held[each] = _Held(sizes[each], turn.time)
            self._bytes += sizes[each]
        release = [self._release(each) for each in self._finished - sizes.keys()]
        self._finished.clear()
        while len(self._held) > len(sizes) and (
            self._bytes > self._most_bytes or len(self._held) > self._most_sets
        ):
            release.append(self._release(self._needed_latest(turn)))
        self.skip(turn)
        return release, send

    def skip(self, turn: Turn) -> None:
        """For a pair that is not sent."""
        for each, next_use in turn.next_uses.items():
            if held := self._held.pop(each, None):
                self._held[each] = _Held(held.size, next_use)
                if next_use == NEVER:
                    self._finished.add(each)

    def _needed_latest(self, turn: Turn) -> int:
        uses = []
        for each, held in self._held.items():
            if each in turn.next_uses:
                continue
            if held.next_use <= turn.time:  # No pair that is planned needs it.
                return each
            uses.append((held.next_use, each))
        return max(uses)[1]

    def _release(self, each: int) -> int:
        self._bytes -= self._held.pop(each).size
        return each
