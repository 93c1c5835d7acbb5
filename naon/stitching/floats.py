"""What lies inside a sentence that the layout cut, such as a table's cells or a page number."""

from naon.stitching.folios import BARE
from naon.stitching.parts import Part, turns
from naon.stitching.prose import HYPHENATED, Ask, head, tail

# How many parts of a table or a figure may lie inside one sentence.
_LARGEST_FLOAT = 300
# Without other signs, a sentence must read this much better without them, in nats.
_MARGIN = 3.0


def mark_floats(parts: list[Part], ask: Ask) -> None:
    for index, cut in enumerate(parts):
        if cut.role != "body" or not cut.prose or cut.stopped or cut.full is False:
            continue
        between: list[Part] = []
        for part in parts[index + 1 : index + _LARGEST_FLOAT]:
            alike = abs((part.size or 0) - (cut.size or 0)) <= 0.04 * (cut.size or 0)
            running = part.prose or part.heading or (part.lower and not between)
            if part.role == "body" and alike and running:
                if between and cut.text[-1] != ":" and _interrupts(cut, between, part, ask):
                    number = len(between) == 1 and BARE.fullmatch(between[0].text)
                    for other in between:
                        if other.role == "body":
                            other.role = "furniture" if number and not cut.box else "note"
                break
            between.append(part)


def _interrupts(cut: Part, between: list[Part], after: Part, ask: Ask) -> bool:
    if any(other.role != "body" for other in between) or turns(cut, after):
        return after.lower or bool(cut.box and not (after.indented or after.heading))
    # A formula or an example that the sentence leads up to stays where it is.
    if cut.box or not after.lower or any("=" in other.text for other in between):
        return False
    if HYPHENATED.search(cut.text[-2:]):
        return True
    end, start = tail(cut.text, 20), head(after.text, 3)
    words = " ".join(other.text for other in between).split()
    inner = " ".join(words if len(words) <= 8 else words[:4] + words[-4:])
    without, apart, within = ask([(end, f" {start}"), ("\n", inner), (end, f" {inner} {start}")])
    return without + apart - within > _MARGIN
