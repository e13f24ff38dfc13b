import shutil
import sys
from pathlib import Path

import numpy
import pytest

import walker.fulltext
from benchmarks.support.stages import command
from tests.fulltext.sites import found, page, stored
from tests.support.processes import run
from walker import StoredCrawl
from walker.daemon.web import reports
from walker.daemon.web.query import Query, ReportCache, ViewedCrawl
from walker.fulltext import semantic
from walker.fulltext.search import DEFAULT_MODEL, search
from walker.site.model import Site

SITE = {
    "/pets": page("Pets", "<h2 id=dog>Dogs</h2><p>A hound barks.<h2 id=cat>Cats</h2><p>A kitten purrs on a mat."),
    "/cars": page("Garage", "<h2 id=tyre>Tyres</h2><p>Pump up the wheels of the automobile. Part kx7."),
    "/food": page("Kitchen", "<h2 id=bread>Bread</h2><p>Knead the dough and bake it for an hour."),
}


class TopicModel:
    """Has a dimension for each of a few topics."""

    digest = "topics"
    TOPICS = (("kitten", "feline"), ("hound",), ("automobile", "vehicle"), ("dough",))

    def __init__(self):
        self.texts = []

    def embed(self, text):
        self.texts.append(text)
        vector = numpy.array([0.1, *(any(word in text for word in topic) for topic in self.TOPICS)], numpy.float32)
        return vector / numpy.linalg.norm(vector)


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setattr(semantic, "loadModel", lambda name, model=TopicModel(): model)  # noqa: B008
    stored(SITE)
    return semantic.loadModel("")


def test_itFindsAPassageThatHasNoneOfTheWords(model):
    assert found("feline") == []
    best = search("site.db", "feline", semantic=True).results[0]
    assert best.url.endswith("/pets#cat") and best.passage == "## Cats\n\nA kitten purrs on a mat.\n"


def test_wordsStillCountAndOperatorsStayStrict(model):
    assert found("kx7", semantic=True)[0] == "/cars#tyre"
    assert found('feline "dough"', semantic=True) == ["/food#bread"]
    assert "/pets#cat" not in found("feline -hound", semantic=True)


def test_aRefreshEmbedsOnlyThePassagesThatChanged(model):
    found("feline", semantic=True)
    model.texts.clear()
    stored({"/pets": SITE["/pets"].replace("barks", "howls"), "/food": SITE["/food"], "/cars": "none"}, refresh=True)
    assert found("vehicle", semantic=True)[0] != "/cars#tyre"
    assert sorted(model.texts) == ["Pets\nDogs\nA hound howls.", "none", "vehicle"]


def test_embeddingGoesOnFromWhereItWasInterrupted(model):
    def interrupt(doing, done, total):
        if (doing, done, total) == ("embedding", 2, 3):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        search("site.db", "feline", semantic=True, progress=interrupt)
    assert found("feline", semantic=True)[0] == "/pets#cat"
    assert len(model.texts) == len(set(model.texts)) == 5


def test_theDashboardIsToldHowFarEmbeddingIsAndTheAPIWaits(model, monkeypatch):
    def ask(**parameters):
        with StoredCrawl("site.db") as crawl:
            viewed = ViewedCrawl(Site(crawl), ReportCache(), 0, {})
            return reports.matches(viewed, Query({"q": "feline", "semantic": "1", **parameters}))

    monkeypatch.setattr(reports, "_SECONDS_TO_EMBED", -1)
    early = ask(about="1")
    assert (early["results"], early["about"]["embedding"]) == ([], True)
    assert early["about"]["notes"][0].startswith("Embedded 1 of 3 pages")
    assert "kitten" in ask()["results"][0]["passage"]
    late = ask(about="1", brief="1")
    assert not late["about"]["embedding"] and "passage" not in late["results"][0]


def test_aPlainSearchLoadsNothingOfTheExtra():
    program = "import sys, walker; walker.search('site.db', 'hound'); print(*sys.modules)"
    stored(SITE)
    assert {"numpy", "onnxruntime", "huggingface_hub"}.isdisjoint(run(sys.executable, "-c", program).stdout.split())


def test_theRuntimesTelemetryIsOffBeforeItIsImported(monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    program = """
import os, sys
sys.addaudithook(lambda _, args: args[:1] == ("onnxruntime",) and sys.exit(os.getenv("ORT_DISABLE_TELEMETRY")))
import walker.fulltext.semantic"""
    assert run(sys.executable, "-c", program).stderr == "1\n"


def test_withoutTheExtraItSaysWhatToInstall(monkeypatch):
    monkeypatch.delattr(walker.fulltext, "semantic")
    monkeypatch.delitem(sys.modules, semantic.__name__)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    status, _, said = command("search", stored(SITE), "cat", "--semantic")
    assert status == 2 and "txwalker[semantic]" in said


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (None, "neither a folder nor"),
        ([], "has no model.onnx"),
        (["model.onnx", "tokenizer.json"], "is not a sentence"),
    ],
)
def test_aWrongModelGetsOneLine(files, message):
    if files is not None:
        Path("model").mkdir()
        for name in files:
            Path("model", name).write_text("something else")
    status, _, said = command("search", stored(SITE), "cat", "--semantic", "--model", "./model")
    assert status == 2 and message in said.splitlines()[-1]


@pytest.mark.slow
def test_theDefaultModelAnswersByNameAndFromAFolder():
    from huggingface_hub import hf_hub_download

    questions = {"feline": "/pets#cat", "my car has a flat": "/cars#tyre", "loaf": "/food#bread"}
    stored(SITE)
    assert {question: found(question, semantic=True)[0] for question in questions} == questions
    Path("model").mkdir()
    for name in ("onnx/model_quantized.onnx", "tokenizer.json"):
        shutil.copy(hf_hub_download(DEFAULT_MODEL, name), "model")
    status, out, said = command("search", "site.db", "loaf", "--semantic", "--model", "model")
    assert (status, out.splitlines()[0], said) == (0, "1. Kitchen", "")
