import pytest

from naon.errors import UsageError
from naon.tasks.order import OrderTask
from naon.tasks.score import ScoreTask


@pytest.mark.parametrize("task", [OrderTask, ScoreTask])
def test_a_task_splits_by_the_language_it_is_given(task):
    text = "Am 3. Oktober bleiben wir zu Hause."
    found = [task(language=code).document(text, None).sentences for code in (None, "de", "en")]
    assert list(map(len, found)) == [1, 1, 2]


@pytest.mark.parametrize("code", ["german", "xx", "", 7])
def test_an_unknown_language_is_refused_with_the_choices(code):
    with pytest.raises(UsageError, match=f"language is {code!r}.* de, el, en,"):
        OrderTask(language=code)


@pytest.mark.parametrize(
    ("text", "unit", "swapped"),
    [
        ("天黑了。他说：“回家吧。”", "sentence", "他说：“回家吧。”天黑了。"),
        ("NHKを見た。雨が降った。", "sentence", "雨が降った。NHKを見た。"),
        ("비가 왔다. 집에 갔다.", "sentence", "집에 갔다. 비가 왔다."),
        ("It reads 你好 in red. We left.", "sentence", "We left. It reads 你好 in red."),
        ("天黑了。\n回家吧。", "line", "回家吧。\n天黑了。"),
    ],
    ids=["zh", "ja", "ko", "en", "lines"],
)
def test_only_scripts_without_spaces_are_rejoined_without_them(orderer, text, unit, swapped):
    assert orderer.order(text, unit=unit, pins=[1, 0]).text == swapped
