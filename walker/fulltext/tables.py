"""
The index's tables, each of which is a Tantivy index. Only this module knows that library.

A row belongs to a page, has terms that are ranked by BM25, and keeps some JSON. Pages, passages and names each have
a table of their own, since BM25 compares a row with the others in its table.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import tantivy
from tantivy import Occur

from walker._util.jsontext import JSON, pack, unpack

#: A test of rows, which also scores them.
Condition: TypeAlias = tantivy.Query

_SCHEMA = (
    tantivy.SchemaBuilder()
    .add_text_field("terms", tokenizer_name="whitespace")
    .add_text_field("forms", tokenizer_name="whitespace", index_option="basic")
    .add_integer_field("page", indexed=True, fast=True)
    .add_integer_field("number", fast=True)
    .add_bytes_field("data", stored=True)
    .build()
)
_WRITER_MEMORY = 50_000_000


class TableError(Exception):
    """A table cannot be read or written."""


class Row(NamedTuple):
    """What a page adds to a table."""

    #: A phrase does not run on from one string into the next.
    terms: list[str]
    data: JSON = None
    #: Each word that is not its own term, as ``word=term``.
    forms: str = ""


class Hit(NamedTuple):
    """A row that matches."""

    score: float
    page: int
    #: Its place among the page's rows.
    number: int
    address: tantivy.DocAddress


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except ValueError as error:  # which is what the library raises for everything
        raise TableError(str(error)) from None


class Table:
    """A table as it was when it was opened. It is made if `folder` is empty."""

    @_explained()
    def __init__(self, folder: Path) -> None:
        self._index = tantivy.Index(_SCHEMA, str(folder))
        self._index.config_reader("manual")
        self._searcher = self._index.searcher()
        self._writer: tantivy.IndexWriter | None = None

    def __len__(self) -> int:
        return self._searcher.num_docs

    @_explained()
    def best(self, condition: Condition, count: int, offset: int = 0) -> list[Hit]:
        """The best of all the rows that match."""
        found = self._searcher.search(condition, max(1, min(count, len(self))), count=False, offset=offset).hits
        scores, addresses = [score for score, _ in found], [address for _, address in found]
        columns = (self._searcher.fast_field_values(name, addresses) for name in ("page", "number"))
        return list(map(Hit._make, zip(scores, *columns, addresses, strict=True)))

    @_explained()
    def dataOf(self, hit: Hit) -> Any:
        return unpack(self._searcher.doc(hit.address)["data"][0].decode())

    @_explained()
    def frequencyOf(self, term: str) -> int:
        return self._searcher.doc_freq("terms", term)

    @_explained()
    def termsOfWordsBeginning(self, prefix: str) -> list[str]:
        """The commonest first. "runn" begins "running", whose term is "run"."""
        counts = dict(self._searcher.terms_with_prefix("terms", prefix))
        for form, _ in self._searcher.terms_with_prefix("forms", prefix):
            term = form.partition("=")[2]
            counts.setdefault(term, self.frequencyOf(term))
        return sorted(counts, key=lambda term: (-counts[term], term))

    @_explained()
    def replace(self, page: int, rows: Iterable[Row]) -> None:
        """Give a page other rows. Nobody sees them until `commit`."""
        writer = self._writer = self._writer or self._index.writer(_WRITER_MEMORY, 1)
        if len(self):
            writer.delete_documents_by_term("page", page)
        for number, row in enumerate(rows):
            document = tantivy.Document()
            for terms in row.terms:
                document.add_text("terms", terms)
            document.add_text("forms", row.forms)
            document.add_integer("page", page)
            document.add_integer("number", number)
            document.add_bytes("data", pack(row.data).encode())
            writer.add_document(document)

    @_explained()
    def commit(self) -> None:
        if self._writer:
            self._writer.commit()
            self._writer.wait_merging_threads()
            self._index.reload()
            self._searcher = self._index.searcher()

    def stopWriting(self) -> None:
        """Give up the table's lock, and whatever was not committed."""
        self._writer = None


def allOf(*conditions: Condition, scoredBy: Iterable[Condition] = (), without: Iterable[Condition] = ()) -> Condition:
    """The rows that meet all of `conditions` and none of `without`. Only `scoredBy` adds to their scores."""
    clauses = [(Occur.Must, Condition.const_score_query(each, 0)) for each in conditions]
    clauses += [(Occur.Should, each) for each in scoredBy]
    return Condition.boolean_query([*clauses, *((Occur.MustNot, each) for each in without)])


def anyOf(conditions: Iterable[Condition]) -> Condition:
    return allOf(scoredBy=conditions)


def ofPages(pages: Iterable[int]) -> Condition:
    return Condition.term_set_query(_SCHEMA, "page", list(pages))


def everything() -> Condition:
    return Condition.all_query()


def having(terms: Sequence[str], weight: float = 1, slop: int = 0) -> Condition:
    """The rows that have these terms in a row, but for `slop` others."""
    if len(terms) == 1:
        found = Condition.term_query(_SCHEMA, "terms", terms[0], "freq")
    else:
        found = Condition.phrase_query(_SCHEMA, "terms", list(terms), slop)
    return found if weight == 1 else Condition.boost_query(found, weight)
