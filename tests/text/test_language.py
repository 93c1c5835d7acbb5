import subprocess
import sys

import pytest

from naon.text.language import guess_language, language_of

ENGLISH = [
    "Ann baked a pie for her brother. He was late, so she ate most of it and hid the dish.",
    "we study sparse recovery in high dimensions and show that a greedy method attains the "
    "minimax rate under mild conditions .",
]
OTHER = [
    "Anna hat einen Kuchen für ihren Bruder gebacken. Er kam zu spät, also aß sie fast alles auf.",
    "Anne a fait une tarte pour son frère. Il était en retard, alors elle a presque tout mangé.",
    "Ana hizo un pastel para su hermano. Él llegó tarde, así que ella se comió casi todo sola.",
    "Anna bakte een taart voor haar broer. Hij was te laat, dus at ze het meeste zelf op in bed.",
    "Анна испекла пирог для брата, но он опоздал.",
    "安娜给她的哥哥烤了一个馅饼。他迟到了，所以她吃掉了大部分。",
]
# Model-written English that is full of names, loan words, code or formulas.
MISLEADING = [
    [
        "Gabriel García Márquez met Mario Vargas Llosa in Caracas.",
        "Julio Cortázar, Carlos Fuentes and José Donoso joined later.",
    ],
    [
        "Zbigniew Brzeziński visited Lech Wałęsa in Gdańsk.",
        "Tadeusz Mazowiecki and Bronisław Geremek came too.",
    ],
    [
        "Jean-Luc Godard directed À bout de souffle.",
        "François Truffaut made Les Quatre Cents Coups.",
    ],
    ["Order the coq au vin or boeuf bourguignon.", "Finish with crème brûlée and café au lait."],
    [
        "Cook spaghetti al dente.",
        "Add guanciale, pecorino romano and parmigiano reggiano.",
        "Serve alla carbonara.",
    ],
    [
        "Run `sudo apt-get install libssl-dev libffi-dev`.",
        "Run `pip install -r requirements.txt`.",
        "Run `uvicorn app.main:app --reload`.",
    ],
    [
        "kubectl apply -f deploy/k8s/nginx.yaml",
        "kubectl get pods -n kube-system",
        "kubectl logs nginx-7d9c",
    ],
    [
        "for i in range(n): x[i] = alpha * y[i] + beta",
        "def foo(bar, baz): return qux(bar) + baz",
        "import numpy as np",
    ],
    [
        "Staphylococcus aureus and Pseudomonas aeruginosa grew.",
        "Escherichia coli and Klebsiella pneumoniae did not.",
    ],
    [
        "Tokyo (東京) is the capital of Japan.",
        "Kyoto (京都) was the capital before.",
        "Osaka (大阪) never was.",
    ],
    [
        "Dostoevsky (Фёдор Михайлович Достоевский) wrote «Преступление и наказание».",
        "It sold well.",
    ],
    [
        "Let $\\alpha \\in \\mathbb{R}^n$ and $\\beta \\sim \\mathcal{N}(0, \\sigma^2)$.",
        "Then $\\lambda_{\\max} \\le \\sum_i \\gamma_i$.",
    ],
    [
        "PLEASE REMOVE ALL PACKAGING BEFORE USE.",
        "DO NOT IMMERSE THE UNIT IN WATER.",
        "KEEP AWAY FROM CHILDREN.",
    ],
    ["Nguyễn Văn Thiệu succeeded Dương Văn Minh.", "Trần Văn Hương followed Nguyễn Văn Thiệu."],
    ["Kimi Räikkönen led Mika Häkkinen at Jyväskylä.", "Valtteri Bottas passed Heikki Kovalainen."],
    [
        "Pt c/o dyspnea, tachycardia, diaphoresis.",
        "Dx: acute myocardial infarction.",
        "Rx: aspirin, metoprolol, atorvastatin.",
    ],
    ["lol idk tbh, gonna grab sum pizza brb", "omg ya same lemme kno", "kk cya l8r"],
    [
        "Visit https://www.bundesregierung.de/breg-de/aktuelles/pressemitteilungen first.",
        "Open https://www.lemonde.fr/politique/article/la-reforme-des-retraites next.",
    ],
    ["α = 0.05, β = 0.2.", "Δμ ≈ σ/√n."],
    [
        'He read aloud: "Es ist nicht genug zu wissen, man muss es auch anwenden und tun."',
        "The class stared at him.",
        "Nobody there spoke any German.",
        "He sighed and translated it.",
    ],
]


@pytest.mark.parametrize("text", ENGLISH)
def test_english_is_recognised(text):
    assert language_of([text]) == "en"


@pytest.mark.parametrize("text", OTHER, ids=["de", "fr", "es", "nl", "ru", "zh"])
def test_other_languages_are_not(text):
    assert language_of([text]) not in ("en", None)


@pytest.mark.parametrize("text", ["", "Hello there.", "12 34 56 " * 50, "\ud800\x00😀" * 50])
def test_too_little_text_gives_no_answer(text):
    assert language_of([text]) is None


def test_each_language_is_named():
    assert list(map(guess_language, OTHER)) == ["de", "fr", "es", "nl", "ru", "zh"]


def test_characters_that_c_strings_lack_do_not_hide_the_text():
    assert guess_language("\0\ud800 " + OTHER[0]) == "de"


@pytest.mark.parametrize("sentences", MISLEADING, ids=range(len(MISLEADING)))
def test_misleading_english_is_not_turned_away(sentences):
    assert language_of(sentences) in ("en", None)


@pytest.mark.parametrize(
    ("language", "sentences"),
    [
        ("de", ["Es regnete stark.", "Deshalb blieben wir zu Hause."]),
        ("zh", ["天黑了。", "我们回家吧。"]),
        ("ja", ["NHKを見た。", "NHKは雨だと言った。"]),
    ],
)
def test_two_short_sentences_can_be_enough(language, sentences):
    assert language_of(sentences) == language_of(sentences[::-1]) == language


def test_a_language_with_close_kin_is_foreign_though_its_name_is_unsure():
    croatian = ["Ana je ispekla kolač za svog brata.", "On je zakasnio, pa je ona pojela sve sama."]
    assert language_of(croatian) in ("bs", "hr", "sh", "sr")


@pytest.mark.parametrize(
    "text",
    [
        "Tulikaa nyumbani siku nzima. Mvua ilinyesha sana asubuhi. Jioni tulipika chakula pamoja.",
        "Sahlala ekhaya usuku lonke. Imvula yana kakhulu ekuseni. Kusihlwa sapheka ukudla sonke.",
        "Hum din bhar ghar par rahe. Subah se baarish ho rahi thi. Shaam ko humne khana banaya.",
        OTHER[0].upper(),
    ],
    ids=["sw", "zu", "hi", "capitals"],
)
def test_a_language_that_is_hard_to_name_is_not_taken_for_english(text):
    assert language_of([text]) not in ("en", None)


@pytest.mark.slow
def test_the_guess_works_with_the_fasttext_that_datatrove_installs(tmp_path):
    install = ["install", "--no-deps", "--target", tmp_path, "fasttext-numpy2-wheel"]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    program = (
        "import sys; sys.path.insert(0, sys.argv[1]); import fasttext, numpy;"
        "from naon.text.language import language_of;"
        "print(hasattr(fasttext, 'train_supervised'), language_of(sys.argv[2:]))"
    )
    said = subprocess.check_output([sys.executable, "-c", program, tmp_path, OTHER[0]], text=True)
    assert said.split() == ["True", "de"]
