"""How well `walker search` ranks beside plain FTS5, and how fast it answers over a large site."""

import argparse

from benchmarks.search import quality, speed


def main(arguments):
    parser = argparse.ArgumentParser(prog="search", description=__doc__)
    parser.add_argument("part", nargs="?", choices=("quality", "speed"), help="by default, both")
    parser.add_argument("--pages", type=int, default=10_000, help="of the made site")
    parser.add_argument("--semantic", action="store_true", help="also score semantic search, which takes minutes")
    given = parser.parse_args(arguments)
    if given.part != "speed":
        quality.main(semantic=given.semantic)
    if given.part != "quality":
        speed.main(given.pages)
