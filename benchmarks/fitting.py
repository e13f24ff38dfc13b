"""
Fit the model that finds a page's main content, and write it to walker/document/content-model.json.

It needs ``pip install lightgbm``. Each SET is a .tar.xz file of pages/NAME.html and a truth.json that maps each NAME to
its "type", "text" and "url". Some manuals, labelled by their generators' markup, and some made pages are added. Each
score that it prints is of pages whose sites the model had not seen.
"""

import argparse
import json
import re
import zlib
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import lightgbm
import numpy
from scipy import optimize, sparse, special

from benchmarks.support.labelled import labelledPages, madePages, manualPages
from benchmarks.support.measuring import printTable
from walker import Page
from walker.document import content
from walker.document.evidence import Evidence, Vocabulary, wordsOfLine, wordsOfNames, wordsOfPage
from walker.document.regions import regionsOf

FOLDS = 4
#: A word enters the vocabulary only if so many sites use it.
FEWEST_SITES = 8
MOST_WORDS = 1200
KINDS = {
    "article": ("article", "news"),
    "thread": ("forum",),
    "product": ("product",),
    "listing": ("listing", "collection"),
    "plain": ("documentation", "manual", "made"),
}
TREES = 240
PARAMETERS = {
    "objective": "cross_entropy",
    "learning_rate": 0.075,
    "num_leaves": 26,
    "min_data_in_leaf": 60,
    "feature_fraction": 0.25,
    "lambda_l2": 60,
    "max_bin": 31,
    "boost_from_average": False,
    "use_missing": False,
    "deterministic": True,
    "num_threads": 1,
    "verbose": -1,
}


@dataclass
class Sample:
    """A labelled page."""

    source: str
    kind: str
    site: str
    body: bytes
    truth: str

    def read(self):
        self.fold = zlib.crc32(self.site.encode()) % FOLDS
        self.layout = Page("", headers={"Content-Type": "text/html; charset=utf-8"}, body=self.body).parsed.layout
        self.regions = regionsOf(self.layout)
        self.judged = [region for region in self.regions if region.lines]
        lines, truth = list(map(wordsIn, self.layout.lines)), wordsIn(self.truth)
        matched = matchedWords(lines, truth)
        sizes = numpy.array([sum(len(lines[number]) or 1 for number in region.lines) for region in self.judged])
        #: The share of each region's words that is main content, and how much an error there costs the page's score.
        self.labels = numpy.array([sum(matched[number] for number in region.lines) for region in self.judged]) / sizes
        self.weights = numpy.minimum(sizes / (len(truth) + 50 + sizes.sum() / 6), 0.5) ** 0.75
        return self

    def score(self, chances):
        isMain = content.decide(self.layout, self.evidence, list(chances)).isMain
        got = Counter(
            word for line, isIn in zip(self.layout.lines, isMain, strict=True) if isIn for word in wordsIn(line)
        )
        wanted = Counter(wordsIn(self.truth))
        return 2 * (got & wanted).total() / (got.total() + wanted.total() or 1)


def wordsIn(text):
    return re.findall(r"\w+", text.lower())


def matchedWords(lines, truth):
    """How many words of each line are in the labelled text. Each labelled word is used once, by the likeliest line."""
    places, isUsed, matched = defaultdict(list), [False] * len(truth), [0] * len(lines)
    for size in (1, 2, 3, 4):
        for at in range(len(truth) - size + 1):
            places[tuple(truth[at : at + size])].append(at)

    def claim(number):
        words, position, expected = lines[number], 0, None
        size = min(4, len(words))
        while size and position + size <= len(words):
            free = [
                at
                for at in places.get(tuple(words[position : position + size]), ())[:50]
                if not any(isUsed[at : at + size])
            ]
            if not free:
                position += 1
                continue
            at = expected = max(free, key=lambda at: (truth[at : at + len(words) - position] == words[position:], -at))
            while at < len(truth) and position < len(words) and truth[at] == words[position] and not isUsed[at]:
                isUsed[at], at, position = True, at + 1, position + 1
            matched[number] += at - expected
        return matched[number]

    anchors = [number for number, words in enumerate(lines) if len(words) > 6 and claim(number) * 2 > len(words)]
    distances = numpy.abs(
        numpy.arange(len(lines))[:, None] - numpy.array(anchors[:: len(anchors) // 300 + 1] or [0])
    ).min(axis=1)
    short = [number for number, words in enumerate(lines) if len(words) <= 6]
    for number in sorted(short, key=lambda number: (len(lines[number]) < 3, distances[number])):
        claim(number)
    return matched


def weightsOf(samples):
    """Each kind of page counts nearly as much as any other, however many of them there are."""
    counts = Counter(sample.kind for sample in samples)
    weights = numpy.concatenate([sample.weights * counts[sample.kind] ** -0.6 for sample in samples])
    return weights / weights.mean()


def namesOver(sample, region):
    """The names of a region and of those around it, but for wrappers around most of the page."""
    while region and region.end - region.start < 0.7 * len(sample.layout.lines):
        yield from wordsOfNames(region.names)
        region = region.outer


def openingOf(sample, region):
    return wordsOfLine(sample.layout.lines[region.lines[0]])


def fitWords(rows, labels, weights, most, penalty):
    """
    A weight for each of the `most` telling words, by logistic regression. A row is a sample and some words.

    Returns the weights fitted to all the rows, and then those fitted without each fold.
    """
    sites = Counter(word for _, word in {(sample.site, word) for sample, words in rows for word in words})
    known = {word: n for n, word in enumerate(sorted(word for word, count in sites.items() if count >= FEWEST_SITES))}
    cells = [
        (n, known[word], size) for n, (_, words) in enumerate(rows) for word, size in words.items() if word in known
    ]
    row, column, size = zip(*cells, strict=True)
    table = sparse.csr_matrix((size, (row, column)), (len(rows), len(known)), dtype=float)
    folds = numpy.array([sample.fold for sample, _ in rows])

    def fit(weights):
        def loss(values):
            odds = table @ values[1:] + values[0]
            errors = (special.expit(odds) - labels) * weights
            total = (numpy.logaddexp(0, odds) - labels * odds) @ weights + penalty * values[1:] @ values[1:]
            return total, numpy.concatenate([[errors.sum()], table.T @ errors + 2 * penalty * values[1:]])

        values = optimize.minimize(
            loss, numpy.zeros(len(known) + 1), jac=True, method="L-BFGS-B", options={"maxiter": 50}
        ).x
        strongest = sorted(known, key=lambda word: -abs(values[1 + known[word]]) * sites[word] ** 0.25)[:most]
        return {word: round(values[1 + known[word]] * content.SCALE) for word in sorted(strongest)}

    return [fit(weights), *(fit(weights * (folds != fold)) for fold in range(FOLDS))]


def fitVocabularies(samples):
    """The arguments of a `Vocabulary` fitted to all the samples, and then of one fitted without each fold."""
    labels, weights = numpy.concatenate([sample.labels for sample in samples]), weightsOf(samples)
    names, words = (
        fitWords(
            [(each, Counter(wordsOf(each, region))) for each in samples for region in each.judged],
            labels,
            weights,
            MOST_WORDS,
            60,
        )
        for wordsOf in (namesOver, openingOf)
    )
    pages = [(sample, wordsOfPage(sample.layout, sample.regions)) for sample in samples]
    rows = [(sample, dict.fromkeys(words, (len(words) + 1) ** -0.5)) for sample, words in pages]
    kinds = [
        fitWords(rows, numpy.array([sample.kind in kind for sample in samples]), numpy.ones(len(rows)), 300, 0.05)
        for kind in KINDS.values()
    ]
    return [
        {"names": one, "words": two, "kinds": dict(zip(KINDS, others, strict=True))}
        for one, two, *others in zip(names, words, *kinds, strict=True)
    ]


def fitTrees(samples):
    """Trees fitted to all the samples, and each sample's chances by the trees fitted without its fold."""
    table = numpy.array([row for sample in samples for row in sample.rows], dtype=float)
    folds = numpy.array([sample.fold for sample in samples for _ in sample.rows])
    labels = numpy.concatenate([sample.labels for sample in samples])
    data = lightgbm.Dataset(table, labels, weight=weightsOf(samples), params=PARAMETERS).construct()
    chances = numpy.zeros(len(table))
    for fold in range(FOLDS):
        model = lightgbm.train(PARAMETERS, data.subset(numpy.flatnonzero(folds != fold)), TREES)
        chances[folds == fold] = model.predict(table[folds == fold])
    trees = [
        treeFrom(each["tree_structure"]) for each in lightgbm.train(PARAMETERS, data, TREES).dump_model()["tree_info"]
    ]
    ends = numpy.cumsum([len(sample.rows) for sample in samples])
    return {"features": table.shape[1], "trees": trees}, numpy.split(chances, ends[:-1])


def treeFrom(node):
    if "leaf_value" in node:
        return round(node["leaf_value"] * content.SCALE)
    low, high = treeFrom(node["left_child"]), treeFrom(node["right_child"])
    return [node["split_feature"], float(f"{node['threshold']:.4g}"), low, high]


def report(samples, chances):
    scores = defaultdict(list)
    for sample, each in zip(samples, chances, strict=True):
        score = sample.score(each)
        for name in {
            sample.source,
            f"{sample.source}: {sample.kind}" if sample.kind not in ("manual", "made") else sample.source,
        }:
            scores[name].append(score)
    printTable(
        ["Word F1 on unseen sites", "Pages", "F1"],
        [[name, len(each), f"{fmean(each):.3f}"] for name, each in sorted(scores.items())],
    )


def fit(samples):
    vocabulary, *byFold = fitVocabularies(samples)
    vocabularies = [Vocabulary(**each) for each in byFold]
    for sample in samples:
        sample.evidence = Evidence(sample.layout, sample.regions, vocabularies[sample.fold])
        sample.rows = sample.evidence.rows()
    ensemble, chances = fitTrees(samples)
    report(samples, chances)
    return {"vocabulary": vocabulary, "ensemble": ensemble}


def main(arguments):
    parser = argparse.ArgumentParser(prog="fitting", description=__doc__)
    parser.add_argument("sets", nargs="+", metavar="SET")
    parser.add_argument("--docs", default="/usr/share", help="where Debian's manuals are installed")
    given = parser.parse_args(arguments)
    samples = [Sample(Path(path).name, *page) for path in given.sets for page in labelledPages(path)]
    samples += [Sample(page[1], *page) for page in manualPages(Path(given.docs))]
    samples += [Sample("made", *page) for page in madePages()]
    model = fit([sample for sample in map(Sample.read, samples) if sample.judged])
    Path(content.__file__).with_name(content.MODEL).write_text(json.dumps(model, separators=(",", ":")) + "\n")
