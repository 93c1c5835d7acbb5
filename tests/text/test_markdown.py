from collections import Counter
from itertools import groupby

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from naon.tasks.order import OrderTask
from naon.text.layout import Exchange, can_insert, rearrange, with_exchanges, with_sentence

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
    "- Boil it.\n\n- Pour it.\n\n  Mind it.\n\n-\tDrink it.",
    "**Later**  \nAnn ran.\\\nBob sat.[^1] Eve left. It goes so:",
    "The tide rose at noon - and\nthen we left the beach. It was\nlate by 1. Few of us minded.",
]
TEXTS = st.builds(
    lambda start, blocks, gap, end, last: (start + gap.join(blocks) + last).replace("\n", end),
    st.sampled_from(["", "\ufeff", "---\ntitle: A b. C d.\n---\n"]),
    st.lists(st.sampled_from(BLOCKS), max_size=6),
    st.sampled_from(["\n\n", "\n\n\n", "\n"]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["", "\n"]),
)


UNITS = st.sampled_from(["sentence", "line", "paragraph"])


def read(text, unit="sentence"):
    return OrderTask(unit).document(text, None, markdown=True)


def units(text, unit="sentence"):
    document = read(text, unit)
    return [document.sentences[group.start : group.end] for group in document.paragraphs]


def reordered(document, change):
    """With `change` in place of a model, for each run of pieces that may move."""
    order = list(range(len(document.spans)))
    for start, end in OrderTask().requests(document):
        start, end = start + (start in document.held), end - (end - 1 in document.held)
        order[start:end] = change(order[start:end])
    return rearrange(document, order)


def reversed_groups(text, unit="sentence"):
    return reordered(read(text, unit), reversed)[1]


def letters(text):
    """A paragraph that is wrapped anew may gain or lose a line, and a quote's mark with it."""
    return Counter("".join(text.replace(">", "").split()))


def blocks(text):
    tokens = MarkdownIt().enable("table").parse(text.lstrip("\ufeff"))
    fixed = ("fence", "code_block", "html_block")
    return Counter((t.type, t.level, t.content.strip() if t.type in fixed else "") for t in tokens)


@settings(max_examples=200)
@given(TEXTS, UNITS, st.randoms())
def test_any_order_keeps_the_blocks_and_no_move_keeps_the_bytes(text, unit, rng):
    document = read(text, unit)
    unmoved = list(range(len(document.spans)))
    assert rearrange(document, unmoved) == (unmoved, text)
    applied, moved = reordered(document, lambda run: rng.sample(run, len(run)))
    assert sorted(applied) == unmoved
    assert blocks(moved) == blocks(text)
    assert letters(moved) == letters(text)


@settings(max_examples=200)
@given(TEXTS, UNITS, st.randoms())
def test_any_move_between_paragraphs_keeps_the_blocks(text, unit, rng):
    document = read(f"{text}\n\nIt rained. We hid.\n\nIt cleared.", unit)
    for _, section in groupby(document.paragraphs, lambda group: group.section):
        groups = list(section)
        start, end = groups[0].start, groups[-1].end
        if end - start > 1:
            cuts = sorted(rng.sample(range(start, end + 1), 3))
            move = Exchange(*cuts, rng.random() < 0.5, rng.random() < 0.5)
            if moved := with_exchanges(document, [move]):
                assert blocks(moved) == blocks(document.text)
                assert letters(moved) == letters(document.text)


@settings(max_examples=100)
@given(TEXTS, st.sampled_from(["New one.", "# of *them", "1984. It `fell.", "<div> is new."]))
def test_any_insertion_adds_at_most_one_item(text, sentence):
    document = read(text)
    for place in range(len(document.spans) + 1):
        if can_insert(document, place) and (
            longer := with_sentence(document, place, sentence, True, "sentence")
        ):
            assert blocks(text) <= blocks(longer)
            added = sorted(key[0] for key in (blocks(longer) - blocks(text)).elements())
            item = ["list_item_close", "list_item_open", "paragraph_close", "paragraph_open"]
            assert added in ([], ["inline", *item])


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


def test_a_sentence_that_would_start_a_block_stays_behind_the_one_before_it():
    text = "We count them. # Of them is high. <div> Is a tag.</div> Bob sat.\n"
    assert reversed_groups(text) == f"Bob sat. {text.removesuffix(' Bob sat.' + chr(10))}\n"


def test_a_list_that_would_parse_otherwise_stays_and_the_others_move():
    # Only a fence keeps the line after this list from going on with its last item.
    awkward = "- Ann ran.\n- Bob sat.\n  ```\n  open\nEve won. Fay lost.\n"
    moved = awkward.replace("Eve won. Fay lost.", "Fay lost. Eve won.")
    assert reversed_groups(f"Cat ate. Dan hid.\n\n{awkward}") == f"Dan hid. Cat ate.\n\n{moved}"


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
        ("- A\n\n  More\n\n-\tC\n", 0, "- B\n\n- A\n\n  More\n\n-\tC\n"),
    ],
)
def test_a_new_item_gets_the_lists_marker(text, place, expected):
    assert with_sentence(read(text), place, "B", True, "sentence") == expected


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


PAIR = "Ann ran. Bob sat."


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("unit", ["sentence", "line", "paragraph"])
@pytest.mark.parametrize(
    "syntax",
    [
        f"+++\n\n[extra]\nsummary = '{PAIR}'\n+++",
        f"\n---\n\n# Draft\ntitle: Pie\n\n{PAIR}\n\n---",
        f"---toml\n\n{PAIR}\n\n---",
        f'{{\n"title": "Pie",\n\n{PAIR}\n\n}}',
        f"Title: Who ran?\nSummary: {PAIR}\n    Cat ate. Dan hid.",
        f"% {PAIR}\n% Cat ate.",
        "# A\n\nAnn: I ran. It was far.\nBob: I sat. It was soft.",
        f"\\begin{{proof}}\n\n{PAIR}\n\n\\end{{proof}}",
        f"We have $$ {PAIR} $$ in all. It is small.",
        f"{{{{< highlight go >}}}}\n\n{PAIR}\n\n{{{{< /highlight >}}}}",
        f"{{% raw %}}\n\n{PAIR}\n\n{{% endraw %}}",
        f"{{{{ range .Pages }}}}\n\n{PAIR}\n\n{{{{ .Title }}}}\n\n{{{{ end }}}}",
        f"{{/*\n\n{PAIR}\n\n*/}}",
        f'<Card\n  title="{PAIR}"\n  style={{{{a: 1}}}}\n>\n\n{PAIR}\n\n</Card>',
        f'=== "One"\n    {PAIR}',
        f"::: mermaid\n\n{PAIR}\n\n:::",
        f"::: a\n\n::: b\n\n{PAIR}\n\n:::\n\n{PAIR}\n\n:::",
        f"/// note | Tides\n\n{PAIR}\n\n///",
        f"::card\n\n{PAIR}\n\n::",
        f">>>\n\n{PAIR}\n\n>>>",
        f"\\[\n\n{PAIR}\n\na \\\\[2pt] b\n\n\\]",
        f"<details>\n<summary>Tides</summary>\n\n{PAIR}\n\n</details>",
        f"<>\n\n{PAIR}\n\n</>",
        f"[code]\n\n{PAIR}\n\n[/code]",
        f"{{#if a}}\n\n{PAIR}\n\n{{/if}}",
        f"Cat ate. [spoiler]{PAIR}[/spoiler] Dan hid.",
        f"Cat ate. >!{PAIR}!< Dan hid.",
        "# A\n\n---\nlayout: b\n\ntags:\n- sea\n- tide\n---",
        "tags:\n  - sea\n  - tide\ntitle: Pie",
        "- [[Usage]]\n- [[Licence]]",
        "- Part 1: [Usage](#usage)\n- Part 2: [Licence](#licence)",
        f"{{/* naon: off */}}\n\n{PAIR}\n\n{{/* naon: on */}}",
        f"+-----+\n| {PAIR} |\n+-----+",
        f"Tide\n:\t{PAIR}",
        f"Tide\n\n~ {PAIR}",
        f"Cat ate. %% {PAIR} %% Dan hid.",
        f"%%\n\n{PAIR}\n\n%%",
        f"Cat ate. =={PAIR}== Dan hid.",
        f"Cat ate. ||{PAIR}|| Dan hid.",
        f"Cat ate. {{++{PAIR}++}} Dan hid.",
        f"Cat ate. $ {PAIR} $ Dan hid.",
        f"Cat ate. ~{PAIR}~ Dan hid.",
        f"<% if a %>\n\n{PAIR}\n\n<% end %>",
        f"Cat ate. <span>{PAIR}",
        f"• {PAIR}\n• Cat ate.",
        "- [Usage](#usage)\n- [Licence](#licence)",
        "- if it rains,\n- if it snows, or\n- if it hails.",
        f"<!-- START doctoc -->\n- Usage\n- Licence\n\n{PAIR}\n\n<!-- END doctoc -->",
        f"<!-- toc -->\n\n{PAIR}\n\n<!-- tocstop -->",
        f"<!-- BEGIN_TF_DOCS -->\n\n{PAIR}\n\n<!-- END_TF_DOCS -->",
        f"<!-- naon: off -->\n\n{PAIR}\n\n- Cat ate.\n- Dan hid.\n\n<!-- naon: on -->",
        f"Cat ate. <!-- naon: off -->{PAIR}<!-- naon: on --> Dan hid.",
    ],
)
def test_what_is_not_plainly_prose_stays_and_the_prose_after_it_moves(syntax, unit, line_end):
    gap = {"sentence": " ", "line": "\n", "paragraph": "\n\n"}[unit]
    text, moved = (
        f"{syntax}\n\n# Next\n\n{gap.join(pair)}\n".replace("\n", line_end)
        for pair in (["Eve won.", "Fay lost."], ["Fay lost.", "Eve won."])
    )
    assert reversed_groups(text, unit) == moved


@pytest.mark.parametrize(
    "prose",
    [
        "It costs $5 in C++ & Rust.",
        "See [[A page. Its name]] or `{a}` and \\*.",
        "It is 50% (or ~3) of a_b <b>at</b> https://a.b/c?d=e now.",
        "It fell.<sup>1</sup>",
        "<kbd>Esc</kbd> ends \\[1\\] of them.",
        "It fell.^[By the path. At noon.]",
        "It fell. [^1]",
        "It “fell.”[^a][^b]",
        "It fell.[[1]](#one)",
        "It fell. [@lee2019]",
    ],
)
def test_ordinary_markup_and_note_marks_go_with_their_sentence(prose):
    assert reversed_groups(f"{prose} Ann ran. Bob sat.") == f"Bob sat. Ann ran. {prose}"


@pytest.mark.parametrize(
    "template",
    [
        "{} It goes like this:\n\n```\nx\n```",
        "{} Run the following command.\n\n    x",
        "{} Run this.\n\n    x",
        "Figure 1. {}",
        "*Proof.* {}",
        "[TOC]\nCat ate. {}",
        "⚠️ Cat ate. {}",
        "> {}\n> — Eve Lee.",
        "{} Cat ate",
        "**Later**  \n{}",
        "**Later**\nCat ate. {}",
        "**Note:** Cat ate. {}",
        "(a) Cat ate. {}",
        "```\nx\n```\nwhere x is a cat. {}",
        "Dear Cat,\\\n{}\\\nDan",
    ],
)
def test_a_lead_in_a_label_and_a_sentence_without_a_stop_keep_their_places(template):
    assert reversed_groups(template.format(PAIR)) == template.format("Bob sat. Ann ran.")


@pytest.mark.parametrize("mark", ["\\\n", "  \n", "<br>\n", "\\\r\n"])
def test_hard_breaks_part_sentences_and_stay_in_place(mark):
    lines = ["Ann ran.", "Bob sat.", "Cat ate."]
    assert units(mark.join(lines)) == [lines]
    assert reversed_groups(mark.join(lines)) == mark.join(lines[::-1])


def test_an_off_marker_holds_to_the_end_but_not_from_inside_code():
    shown = "Write `<!-- naon: off -->` there.\n\n```\n<!-- naon: off -->\n```\n\n"
    assert units(shown + PAIR)[-1] == ["Ann ran.", "Bob sat."]
    off = read(f"<!-- naon: off -->\n\n{PAIR}\n")
    assert off.sentences == []
    assert with_sentence(off, 0, "New.", True, "sentence") is None


def test_an_off_marker_holds_in_text_that_was_not_called_markdown():
    text = f"<!-- naon: off -->\n{PAIR}\n<!-- naon: on -->\n\nCat ate."
    assert OrderTask().document(text, None).sentences == ["Cat ate."]


def test_a_new_sentence_neither_follows_a_lead_in_nor_pairs_up_with_other_marks():
    document = read("Ann `ran`. It goes so:\n\n    x\n")
    assert [can_insert(document, place) for place in range(3)] == [True, True, False]
    longer = with_sentence(document, 0, "A ` is odd.", True, "sentence")
    assert longer == f"A \\` is odd. {document.text}"
