from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from naon.text.markdown import insert_item, rearrange, split_markdown
from naon.text.splitting import split

BLOCKS = [
    "# A title. With stops.",
    "Setext title\n===",
    "Ann ran. Bob sat down.\nEve left early.",
    "It is *very good. Truly so.* Then [a link. Of two](http://a.b). And `x. Y` ends it.",
    "We count. # of things is high. > than before.",
    "```py\nx = 1. Y = 2.\n\n# no title\n```",
    "    indented. Code here.",
    "| a | b |\n|---|---|\n| One. Two. | c |",
    "<div>\nRaw text. More of it.\n</div>",
    "- Wash it. Then dry it.\n- Cut it.\n  - finely\n  - or not\n- Cook it.",
    "8. Open the lid.\n9. Pour it in\n   slowly.\n\n   ```\n   wait\n   ```\n10. Close it.",
    "> Ann spoke. Bob\n> listened well. Eve slept.\n>\n> 1. One.\n> 2. Two.",
    "***",
    "[ref]: http://a.b",
    "-\n- Lone item.",
]
TEXTS = st.builds(
    lambda start, blocks, gap, end, last: (start + gap.join(blocks) + last).replace("\n", end),
    st.sampled_from(["", "\ufeff", "---\ntitle: A b. C d.\n---\n"]),
    st.lists(st.sampled_from(BLOCKS), max_size=6),
    st.sampled_from(["\n\n", "\n\n\n", "\n"]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["", "\n"]),
)


def parts(text, unit="sentence"):
    return split_markdown(text, unit, lambda paragraph: split(paragraph, unit))


def units(text, unit="sentence"):
    spans, groups = parts(text, unit)
    return [[text[slice(*span)] for span in spans[g.start : g.end]] for g in groups]


def reversed_groups(text, unit="sentence"):
    spans, groups = parts(text, unit)
    order = [index for group in groups for index in reversed(range(group.start, group.end))]
    return rearrange(text, spans, groups, order)[1]


def blocks(text):
    tokens = MarkdownIt().enable("table").parse(text.lstrip("\ufeff"))
    fixed = ("fence", "code_block", "html_block")
    return Counter((t.type, t.level, t.content.strip() if t.type in fixed else "") for t in tokens)


@settings(max_examples=200)
@given(TEXTS, st.sampled_from(["sentence", "line", "paragraph"]), st.randoms())
def test_any_order_keeps_the_blocks_and_no_move_keeps_the_bytes(text, unit, rng):
    spans, groups = parts(text, unit)
    unmoved = list(range(len(spans)))
    assert rearrange(text, spans, groups, unmoved) == (unmoved, text)
    order = [k for g in groups for k in rng.sample(range(g.start, g.end), g.end - g.start)]
    applied, moved = rearrange(text, spans, groups, order)
    assert sorted(applied) == unmoved
    assert blocks(moved) == blocks(text)
    assert Counter("".join(moved.split())) == Counter("".join(text.split()))


def test_only_paragraphs_and_list_items_are_units():
    text = "\n\n".join(["---\na: B c. D e.\n---", *BLOCKS[:3], *BLOCKS[5:10]])
    assert units(text) == [
        ["Ann ran.", "Bob sat down.", "Eve left early."],
        ["Wash it. Then dry it.", "Cut it.\n  - finely\n  - or not", "Cook it."],
    ]


def test_a_sentence_is_not_cut_inside_markup():
    assert units(f"{BLOCKS[3]} So <b>one. Two</b> do. Done.") == [
        [
            "It is *very good. Truly so.*",
            "Then [a link. Of two](http://a.b).",
            "And `x. Y` ends it.",
            "So <b>one. Two</b> do.",
            "Done.",
        ]
    ]


def test_numbers_keep_counting_and_an_items_lines_follow_its_marker():
    text = "9. Pour it\n\n   ```\n   wait\n   ```\n10. Close it\n    well.\n"
    assert (
        reversed_groups(text)
        == "9. Close it\n   well.\n10. Pour it\n\n    ```\n    wait\n    ```\n"
    )


def test_a_group_that_would_become_another_block_stays_and_the_others_move():
    text = "We count\nthem. # Of them is high.\n\nAnn ran. Bob sat.\n"
    spans, groups = split_markdown(text, "sentence", cut_at_stops)
    assert rearrange(text, spans, groups, [1, 0, 3, 2]) == (
        [0, 1, 3, 2],
        "We count\nthem. # Of them is high.\n\nBob sat. Ann ran.\n",
    )


def cut_at_stops(paragraph):
    middle = paragraph.index(".") + 1
    return [(0, middle), (middle + 1, len(paragraph.rstrip()))]


def test_paragraphs_move_within_their_section():
    text = "# A\n\nOne.\n\n```\nx\n```\n\nTwo.\n\n# B\n\nThree.\n\nFour.\n"
    moved = "# A\n\nTwo.\n\n```\nx\n```\n\nOne.\n\n# B\n\nFour.\n\nThree.\n"
    assert reversed_groups(text, "paragraph") == moved


@pytest.mark.parametrize(
    ("text", "place", "expected"),
    [
        ("1. A\r\n2. C\r\n\r\nEnd", 1, "1. A\r\n2. B\r\n3. C\r\n\r\nEnd"),
        ("1. A\n\n1. C\n", 2, "1. A\n\n1. C\n\n1. B\n"),
        ("\ufeff01. [x] A\n", 1, "\ufeff01. [x] A\n02. [ ] B\n"),
        ("> * A\n", 0, "> * B\n> * A\n"),
    ],
)
def test_a_new_item_gets_the_lists_marker(text, place, expected):
    spans, groups = parts(text)
    assert insert_item(text, spans, groups[0], place, "B") == expected


@pytest.mark.parametrize("unit", ["sentence", "paragraph"])
@pytest.mark.parametrize(
    "text",
    [
        "> [!NOTE]\n> Ann ran. Bob sat.",
        "[^1]: Ann ran. Bob sat.\n[^2]: Cat ate.",
        ":::tip\n\nAnn ran.\n\n:::",
        "!!! note\n    Ann ran. Bob sat.",
        "{% if a %}Ann ran. Bob sat.{% endif %}",
        "Term\n: Ann ran. Bob sat.",
        "Ann ran. Bob sat. ^id-1",
        "import A from 'a'\n\nAnn ran.",
        "<details>\n\nAnn ran.\n\n</details>\n\nBob sat.",
        "$$\nx = 1. Y = 2\n$$",
        "$$\na = b\n- c\n- d\n$$",
        "We let $n! K = 3$ hold.",
        "---\n\ntitle: Pie\nsteps:\n- Ann ran.\n- Bob sat.\n---",
    ],
)
def test_the_syntax_of_common_extensions_is_left_alone(text, unit):
    assert reversed_groups(text, unit) == text


def test_any_number_of_awkward_paragraphs_leaves_the_others_free_to_move():
    text = "Ann ran. # Of them is high.\n\nAnn ran. Bob sat.\n\n" * 100
    spans, groups = split_markdown(text, "sentence", cut_at_stops)
    moved = rearrange(text, spans, groups, [index ^ 1 for index in range(400)])[1]
    assert moved == text.replace("Ann ran. Bob sat.", "Bob sat. Ann ran.")
