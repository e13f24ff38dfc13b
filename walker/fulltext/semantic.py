"""
Search by meaning, which needs the ``semantic`` extra.

A sentence model turns each passage into a vector, and the query too. The vectors are kept in the index's folder, in
a file for each model. They are committed a page at a time, so embedding can be interrupted.
"""

from __future__ import annotations

import hashlib
import json
import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import lru_cache
from pathlib import Path

import numpy
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

from walker._util.processes import usableCores
from walker.errors import StoreError, UsageError, WalkerError
from walker.fulltext.entries import Facts
from walker.fulltext.index import Index
from walker.fulltext.ranking import Nearness
from walker.fulltext.tables import everything
from walker.site.summaries import hashOf

# ONNX Runtime reports its use to its maker, unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

#: Where a model may keep its weights. Those of 8 bits come first, being several times quicker.
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
#: The rest of a longer passage is left to the word ranking. The default model was trained on texts of this length.
_MOST_TOKENS = 128
_NEAREST = 200
_ROWS_AT_ONCE = 4096
_SCHEMA = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    -- `digest` is that of the page's entry in the index, and `text` is a hash of what was embedded.
    CREATE TABLE IF NOT EXISTS vectors (page INTEGER, digest INTEGER, number INTEGER, text INTEGER, vector BLOB);
    CREATE INDEX IF NOT EXISTS pages ON vectors (page, digest);
    CREATE INDEX IF NOT EXISTS texts ON vectors (text);
    CREATE TABLE IF NOT EXISTS state (stamp TEXT);"""


class Model:
    """A sentence model in ONNX format, whose tokens' vectors are averaged. Threads may share it."""

    def __init__(self, weights: Path, tokenizer: Path) -> None:
        options = onnxruntime.SessionOptions()
        # A thread for each text wastes less than many threads on one.
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        settings = Tokenizer.from_file(str(tokenizer))
        settings.padding, settings.truncation = None, Truncation(max_length=_MOST_TOKENS)
        self._tokenizer = settings.compile()
        with weights.open("rb") as file:
            self.digest = hashlib.file_digest(file, "sha256").hexdigest()[:16]

    def embed(self, text: str) -> NDArray[numpy.float32]:
        """A vector of length 1. Texts go in one at a time, so no work is spent on padding."""
        ids = numpy.array([self._tokenizer.encode(text.encode(errors="replace").decode()).ids], numpy.int64)
        given = {"input_ids": ids, "attention_mask": numpy.ones_like(ids), "token_type_ids": numpy.zeros_like(ids)}
        ofTokens = self._session.run(None, {name: given[name] for name in self._inputs})[0][0]
        mean = numpy.atleast_2d(ofTokens).mean(axis=0)
        return numpy.asarray(mean / (numpy.linalg.norm(mean) or 1), numpy.float32)


@lru_cache(2)
def loadModel(name: str) -> Model:
    """The model in a folder, or the one of that name on the Hugging Face hub, which is downloaded once."""
    weights, tokenizer = _fileOf(name, *_WEIGHTS), _fileOf(name, "tokenizer.json")
    try:
        model = Model(weights, tokenizer)
        model.embed("a trial")
    except Exception as error:  # neither library has a class of its own for all its errors
        raise UsageError(f"{name} is not a sentence model that walker can run: {error}") from None
    return model


def _fileOf(model: str, *names: str) -> Path:
    """The first of these files that a model has. The hub is asked only if none has been downloaded."""
    if os.path.isdir(model):
        found = (path for name in names if (path := Path(model, name)).is_file())
    else:
        found = (file for isLocal in (True, False) for name in names if (file := _fromHub(model, name, isLocal)))
    if (first := next(found, None)) is None:
        raise UsageError(f"the model {model} has no {names[-1]}: it must be in ONNX format")
    return first


def _fromHub(model: str, name: str, isLocal: bool) -> Path | None:
    from huggingface_hub import errors, hf_hub_download

    try:
        return Path(hf_hub_download(model, name, local_files_only=isLocal))
    except errors.RemoteEntryNotFoundError:
        return None
    except (errors.HFValidationError, errors.RepositoryNotFoundError):
        raise UsageError(f"the model {model} is neither a folder nor a name on the Hugging Face hub") from None
    except OSError as error:
        if isLocal:
            return None
        raise WalkerError(f"cannot download the model {model}: {str(error).strip().splitlines()[0]}") from None


def nearestTo(text: str, index: Index, model: Model) -> dict[int, Nearness]:
    """By id, the pages of the passages that are nearest in meaning to `text`. New passages are embedded first."""
    path = index.folder / f"vectors-{model.digest}.db"
    try:
        with index.locked("vectors"), closing(sqlite3.connect(path)) as database:
            database.executescript(_SCHEMA)
            if database.execute("SELECT stamp FROM state").fetchall() != [(index.stamp,)]:
                _update(database, index, model)
            return _nearestIn(database, model.embed(text))
    except sqlite3.Error as error:
        raise StoreError(f"cannot use {path}, which may be deleted: {error}") from None


def _nearestIn(database: sqlite3.Connection, wanted: NDArray[numpy.float32]) -> dict[int, Nearness]:
    best: list[tuple[float, int, int]] = []
    cursor = database.execute("SELECT page, number, vector FROM vectors")
    while rows := cursor.fetchmany(_ROWS_AT_ONCE):
        vectors = numpy.frombuffer(b"".join([row[2] for row in rows]), numpy.float16).reshape(len(rows), -1)
        similarities = numpy.einsum("ij,j", vectors.astype(numpy.float32), wanted)
        best += [(float(similarities[at]), *rows[at][:2]) for at in similarities.argsort()[-_NEAREST:]]
        best = sorted(best)[-_NEAREST:]
    return {page: Nearness(similarity, number) for similarity, page, number in best}


def _update(database: sqlite3.Connection, index: Index, model: Model) -> None:
    """A passage that has not changed takes its vector from the page's old rows, so those are deleted last."""
    with database:
        database.execute("DELETE FROM state")
    wanted, present = index.digests(), set(database.execute("SELECT DISTINCT page, digest FROM vectors"))
    stale = [facts for facts in index.find(everything()) if (page := hashOf(facts.url), wanted[page]) not in present]
    with ThreadPoolExecutor(usableCores()) as threads:
        for done, facts in enumerate(stale, len(wanted) - len(stale) + 1):
            page, texts = hashOf(facts.url), _textsOf(facts, index)
            known = "SELECT text, vector FROM vectors WHERE text IN (SELECT value FROM json_each(?))"
            vectors = dict(database.execute(known, [json.dumps(list(map(hashOf, texts.values())))]))
            new = list({text for text in texts.values() if hashOf(text) not in vectors})
            for text, vector in zip(new, threads.map(model.embed, new), strict=True):
                vectors[hashOf(text)] = vector.astype(numpy.float16).tobytes()
            keys = {number: hashOf(text) for number, text in texts.items()}
            rows = ((page, wanted[page], number, key, vectors[key]) for number, key in keys.items())
            with database:
                database.executemany("INSERT INTO vectors VALUES (?, ?, ?, ?, ?)", rows)
            if index.site.progress:
                index.site.progress("embedding", done, len(wanted))
    with database:
        database.executemany("DELETE FROM vectors WHERE page = ? AND digest = ?", present - wanted.items())
        database.execute("INSERT INTO state VALUES (?)", [index.stamp])


def _textsOf(facts: Facts, index: Index) -> dict[int, str]:
    """By number, each passage after the title and its nearest headings. A list of links answers no question."""
    text, texts = index.textOf(facts), {}
    for number, passage in enumerate(text.passages):
        body = [line for line in passage.lines if not line.level]
        if number == 0 or not (body and all(text.page.parsed.lines[line.number].isLink for line in body)):
            headings = dict.fromkeys(filter(None, [facts.title, *passage.headings[-2:]]))
            texts[number] = "\n".join([*headings, *(line.text for line in body)])
    return texts
