"""The pieces' reading order: the layout or cheap cues propose, and the text decides."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from naon.matching import Floats, Read
from naon.stitching.links import Links
from naon.stitching.numbering import precedence
from naon.stitching.parts import Part
from naon.stitching.prose import Ask
from naon.stitching.search import best_first, by_columns, worth
from naon.stitching.untangling import Step, steps_of
from naon.text.blocks import Box

WINDOW = 100
"""Without boxes, a piece moves no further than this, which keeps the time linear."""
# The model hears about so many links in a window. Past a page's pieces, it hears only those in
# doubt, unless the cues alone move many, or more than this share of prose is plainly broken.
_QUESTIONS = 400
_PAGE_PIECES, _MOST_BROKEN = 32, 0.04
# What a link costs that the page's layout doesn't suggest.
_UNSEEN = 2.5

Bodies = dict[int, list[Part]]


def bodies_of(parts: list[Part]) -> Bodies:
    """The running text of each piece that has some."""
    bodies = defaultdict(list)
    for part in parts:
        if part.role == "body" and not part.scrap:
            bodies[part.piece].append(part)
    return dict(bodies)


def order_by_text(count: int, parts: list[Part], ask: Ask, read: Read | None) -> list[int]:
    """A piece with no running text stays behind the one that it came after."""
    bodies, whole = bodies_of(parts), defaultdict(list)
    for part in parts:
        whole[part.piece].append(part)
    ends = dict(pairwise([*bodies, count]))
    lead = range(min(bodies, default=count))
    waiting = list(bodies)
    order: list[int] = []
    while waiting:
        numbers = {piece: number for number, piece in enumerate(waiting[:WINDOW])}
        span = range(waiting[0] if order else 0, ends[max(numbers)])
        given = [piece for piece in span if piece in whole]
        found = _order_window(
            Links([bodies[piece] for piece in numbers], ask),
            precedence([whole[piece] for piece in numbers]),
            steps_of([whole[piece] for piece in given], list(map(numbers.get, given))),
            read,
        )
        if len(waiting) > WINDOW:
            # Stop short of the edge, where nothing is pending, so that no page is cut in two.
            closed = (k for k in range(WINDOW * 4 // 5, WINDOW // 2, -1) if max(found[:k]) < k)
            found = found[: next(closed, WINDOW)]
        order += [waiting[index] for index in found]
        del waiting[: len(found)]
    return [*lead, *(piece for first in order for piece in range(first, ends[first]))]


def _order_window(links: Links, before: Floats, steps: list[Step], read: Read | None) -> list[int]:
    n = len(before)
    if n < 2:
        return list(range(n))
    orders = best_first(links.odds, before, steps)
    given, kept = set(pairwise(range(n))), set(pairwise(orders[0]))
    doubtful = [j for j in range(1, n) if (j - 1, j) not in kept or links.cues[j - 1, j] < -0.45]
    broken = sum(
        links.prose[j - 1] and links.prose[j] and links.cues[j - 1, j] < -1 for j in doubtful
    )
    if n <= _PAGE_PIECES or broken > _MOST_BROKEN * n or len(kept - given) > n / 5:
        doubtful = list(range(n))
        if read and n > 2:
            links.consult(read)
    rivals = np.argsort(-links.odds, axis=0, kind="stable")[: max(2, min(_QUESTIONS // n, 20))]
    links.weigh((int(i), j) for j in doubtful for i in rivals[:, j])
    for _ in range(2):
        links.weigh((i, j) for order in orders for i, j in pairwise(order) if j in doubtful)
        orders = best_first(links.odds, before, steps)
    return orders[0]


def order_by_layout(boxes: Sequence[Box], bodies: Bodies, ask: Ask) -> Iterator[int]:
    """Page by page. Where the columns and the given order disagree, the text picks one."""
    pages = defaultdict(list)
    for index, box in enumerate(boxes):
        pages[box.page].append(index)
    for _, given in sorted(pages.items()):
        upright = [index for index in given if boxes[index].size != 0]
        plain = by_columns(boxes, upright)
        # The columns may run on past a figure that spans them.
        body = by_columns(boxes, [index for index in upright if index in bodies])
        rank = {index: place for place, index in enumerate(body)}
        place, places = -1, {}
        for index in plain:
            places[index] = place = rank.get(index, place)
        orders = [plain, sorted(plain, key=places.__getitem__)]
        # An order that only runs down the page says nothing that the boxes don't.
        if any(boxes[j].bottom < boxes[i].top for i, j in pairwise(upright)):
            orders.append(upright)
        yield from orders[_best_read(orders, bodies, ask)]
        yield from (index for index in given if boxes[index].size == 0)


def _best_read(orders: list[list[int]], bodies: Bodies, ask: Ask) -> int:
    prose = [index for index in orders[0] if any(part.prose for part in bodies.get(index, ()))]
    number = {index: place for place, index in enumerate(prose[:WINDOW])}
    chains = [[number[index] for index in order if index in number] for order in orders]
    if all(chain == chains[0] for chain in chains):
        # The order in which a file draws a formula or a table is better than any guess.
        return 2 if len(orders) > 2 else 0
    links = Links([bodies[index] for index in number], ask)
    made = [set(pairwise(chain)) for chain in chains]
    links.weigh(set.union(*made) - set.intersection(*made))
    unseen = [min(len(own - made[0]), len(own - made[1]) + 1) for own in made]
    return int(
        np.argmax([worth(links.odds, chain) for chain in chains] - _UNSEEN * np.array(unseen))
    )
