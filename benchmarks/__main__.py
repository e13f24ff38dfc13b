"""`make bench` runs the comparison with other crawlers; `make bench BENCH="NAME ARGUMENT..."` runs another."""

import pkgutil
import sys
from importlib import import_module

import benchmarks

NAMES = [each.name for each in pkgutil.iter_modules(benchmarks.__path__) if each.name not in ("__main__", "support")]

name, *arguments = sys.argv[1:] or ["peers"]
if name not in NAMES:
    sys.exit(f"choose a benchmark from: {', '.join(NAMES)}")
import_module(f"benchmarks.{name}").main(arguments)
