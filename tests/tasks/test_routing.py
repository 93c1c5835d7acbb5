"""With no model named. All the text here is model-written."""

import json
import pickle
import shutil
from statistics import mean

import pytest
from scipy.stats import kendalltau

from naon import DocumentError, NaonError, Orderer
from naon.backends import opening
from naon.storage import locate
from release.running import naon
from tiny import toy_documents, write_documents

GERMAN = ["Anna hat einen Kuchen für ihren Bruder gebacken.", "Er kam zu spät, also aß sie alles."]
DUTCH = ["Anna bakte een taart voor haar broer.", "Hij was te laat, dus at ze het meeste zelf op."]
ENGLISH = toy_documents(1)[0]


def change_config(folder, change):
    config = json.loads((folder / "config.json").read_text())
    change(config)
    (folder / "config.json").write_text(json.dumps(config))


@pytest.fixture
def packaged(tiny_model, tmp_path, monkeypatch):
    """Tiny models in the packaged ones' places. They differ in their confidence."""

    def multilingual(config):
        config["languages"] = ["de", "en"]
        config["calibration"]["confidence"][0] -= 3

    for name in ("default", "multilingual"):
        shutil.copytree(tiny_model, tmp_path / name)
    change_config(tmp_path / "multilingual", multilingual)
    monkeypatch.setattr(locate, "PACKAGED", tmp_path)
    return tmp_path


@pytest.fixture
def opened(monkeypatch):
    names, open_local = [], opening.open_local

    def noting(name, **options):
        names.append(name)
        return open_local(name, **options)

    monkeypatch.setattr(opening, "open_local", noting)
    return names


@pytest.fixture
def unfetchable(packaged, monkeypatch):
    base = {"hub_id": "example/absent", "sha256": 64 * "0"}
    change_config(packaged / "multilingual", lambda config: config.update(base=base))
    monkeypatch.setenv("XDG_CACHE_HOME", str(packaged / "cache"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)


def routed():
    return Orderer.from_pretrained(precision="fp32")


@pytest.mark.parametrize(("task", "key"), [("order", "confidence"), ("score", "score")])
def test_each_document_gets_its_own_models_result_in_input_order(packaged, task, key):
    documents = [each for english in toy_documents(60) for each in (english, GERMAN)]

    def results(name, given):
        with Orderer.from_pretrained(name, precision="fp32") as orderer:
            return [vars(result) for result in getattr(orderer, f"{task}_many")(given)]

    found = results(None, documents)
    for name, start in (("default", 0), ("multilingual", 1)):
        for one, alone in zip(found[start::2], results(name, documents[start::2]), strict=True):
            assert one | {key: pytest.approx(one[key], abs=3e-4)} == alone
    assert found[1] != results("default", [GERMAN])[0] | {"foreign": False}


def test_the_other_model_is_opened_once_and_only_when_it_is_needed(packaged, opened):
    with routed() as orderer:
        list(orderer.order_many([ENGLISH, GERMAN[:1], DUTCH], on_error="keep"))
        orderer.order(GERMAN, language="en")
        assert opened == ["default"]
        orderer.order(ENGLISH, language="de")
        orderer.score(GERMAN)
        assert opened == ["default", "multilingual"]


def test_a_closed_orderer_opens_nothing(packaged, opened):
    with routed() as orderer:
        pass
    with pytest.raises(NaonError, match="closed"):
        orderer.order(GERMAN)
    assert opened == ["default"]


def assert_turned_away(orderer, document, why):
    first, error, last = orderer.order_many([ENGLISH, document, ENGLISH], on_error="keep")
    assert first.order == last.order == sorted(first.order)
    assert isinstance(error, DocumentError)
    with pytest.raises(DocumentError, match=why):
        orderer.insert(document, document[0])
    repaired, scored = orderer.repair(document, min_confidence=1e-4), orderer.score(document)
    assert (repaired.sentences, repaired.moves, repaired.foreign) == (document, [], True)
    assert (scored.score, scored.foreign) == (None, True)


def test_a_language_that_no_model_knows_gets_no_made_up_answer(packaged):
    with routed() as orderer:
        assert_turned_away(orderer, DUTCH, '"nl", that no packaged model knows')


def test_nor_does_one_whose_model_cannot_be_fetched(unfetchable, caplog):
    with routed() as orderer:
        assert_turned_away(orderer, GERMAN, "needs multilingual.*HF_HUB_OFFLINE")
    assert caplog.text.count("going on without multilingual") == 1


def test_the_fingerprint_covers_both_models_without_a_fetch(unfetchable, packaged):
    found = {routed().fingerprint, Orderer.from_pretrained("default").fingerprint}
    for name in ("default", "multilingual"):
        change_config(packaged / name, lambda config: config["languages"].append("fr"))
        found.add(routed().fingerprint)
    assert len(found) == 4
    assert not (packaged / "cache").exists()


def test_commands_route_too_and_mark_what_they_turn_away(packaged, tmp_path):
    file = write_documents(tmp_path / "in.jsonl", [ENGLISH, GERMAN, DUTCH])
    ordered = naon(f"order {file}")
    english, german, dutch = (record["naon"] for record in ordered.records)
    assert (ordered.status, "foreign" in english | german, dutch["foreign"]) == (3, False, True)
    assert "error" in dutch and "order" not in dutch
    kept = naon(f"score {file} --min-score 1")
    assert (kept.status, [record["id"] for record in kept.records]) == (0, [2])
    assert naon(f"score {file} --min-score 1 --drop-unscored").records == []


def test_eval_measures_a_named_model_on_a_language_that_it_does_not_know(packaged, tmp_path):
    file = write_documents(tmp_path / "in.jsonl", [GERMAN, DUTCH])
    assert naon(f"eval {file} --model default --json").records[0]["documents"] == 2
    assert "no packaged model knows" in naon(f"eval {file}").err


def test_a_pickled_orderer_still_routes(packaged):
    assert not pickle.loads(pickle.dumps(routed())).order(GERMAN).foreign


TEXTS = [
    "Im Frühjahr kaufte Jonas ein altes Boot. Es hatte mehrere Löcher im Rumpf. Er reparierte sie "
    "an drei Wochenenden. Danach fuhr er zum ersten Mal auf den See hinaus.",
    "Die Burg wurde im 12. Jahrhundert gebaut. Im Jahr 1640 brannte sie nieder. Erst zweihundert "
    "Jahre später baute man sie wieder auf. Heute ist dort ein Museum.",
    "Schälen Sie zuerst die Kartoffeln. Kochen Sie sie dann zwanzig Minuten lang. Gießen Sie "
    "anschließend das Wasser ab. Zum Schluss kommt etwas Butter dazu.",
    "Lucía encontró un perro en el parque. El animal tenía hambre y frío. Por eso se lo llevó a "
    "casa. Desde entonces son inseparables.",
    "El puente se construyó en 1890. Una riada lo destruyó en 1957. Diez años después fue "
    "reconstruido. Actualmente solo lo cruzan peatones.",
    "Marie Lenoir est une peintre française née en 1902. Elle étudie d'abord à Lyon. Elle "
    "s'installe ensuite à Paris. Elle y meurt en 1981.",
    "Lavez d'abord les pommes. Coupez-les ensuite en tranches. Disposez les tranches sur la pâte. "
    "Enfin, faites cuire la tarte trente minutes.",
    "Иван Соколов родился в 1921 году в Туле. После школы он поступил в университет. Окончив его, "
    "он работал инженером. Умер он в 1994 году.",
    "Утром Маша пошла в лес за грибами. Там она заблудилась. Девочка долго искала дорогу. Только к "
    "вечеру она вернулась домой.",
    "这座寺庙建于唐代。它在明代毁于一场大火。清代时，当地人又重建了它。如今，这里是著名的景点。",
    "首先把西红柿洗净切块。然后在锅里倒油。油热后放入西红柿翻炒。最后加盐出锅即可。",
    "この橋は1920年に建設された。しかし、1945年の空襲で破壊された。その後、1950年に再建された。"
    "現在は市の文化財である。",
]
ENGLISH_TEXTS = [
    "Tom bought an old boat in spring. It had several holes in its hull. He mended them over "
    "three weekends. Then he took it out on the lake for the first time.",
    "The castle was built in the 12th century. It burnt down in 1640. Two centuries later it was "
    "rebuilt. Today it houses a museum.",
    "First peel the potatoes. Then boil them for twenty minutes. Drain off the water. Finally, "
    "stir in a little butter.",
    "Sorting large files is slow. We propose a method that reads each block only once. The method "
    "needs no index. Experiments show that it halves the running time.",
]


@pytest.mark.slow
def test_the_real_multilingual_model_orders_and_scores_most_of_its_languages_texts():
    with Orderer.from_pretrained("multilingual") as orderer:
        for texts in (TEXTS, ENGLISH_TEXTS):
            results = list(orderer.order_many(texts))
            assert mean(kendalltau(r.order, sorted(r.order)).statistic for r in results) >= 0.75
            assert not any(result.foreign for result in results)
            true = [[r.sentences[r.order.index(k)] for k in range(len(r.order))] for r in results]
            sound, reverse = orderer.score_many(true), orderer.score_many(t[::-1] for t in true)
            assert mean(a.score > b.score for a, b in zip(sound, reverse, strict=True)) >= 0.75


@pytest.mark.slow
def test_with_no_model_named_those_texts_get_its_answers():
    with Orderer.from_pretrained() as unnamed, Orderer.from_pretrained("multilingual") as named:
        assert list(unnamed.order_many(TEXTS)) == list(named.order_many(TEXTS))
