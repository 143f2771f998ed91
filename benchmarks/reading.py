"""Time the reading of Turtle beside rdflib, and of a large file of triples beside PyKEEN.

    python benchmarks/reading.py SHARED [--facts N] [--repeats N]

SHARED holds `data/formats` and `tools/make_graph.py`. PyKEEN is no dependency: install it beside hyperqa, or put it on
PYTHONPATH. Every side is imported and warmed before it is timed, and the sides take turns.
"""

import argparse
import gzip
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import polars as pl
import rdflib

from hyperqa.tasks.readers import locate

TURTLE_FILES = ("company.ttl", "schemaorg/schemaorg.ttl")
TURTLE_FACTS = 200_000
FACTS_PER_ENTITY = 5
RELATIONS = 3000

Work = Callable[[], int]  # returns how many facts it read


def read_into_tables(path: Path) -> int:
    """All that a build's reading does: names, classes, and facts as integer codes."""
    return len(locate(path).read().tables()["facts"])


def parse_with_rdflib(path: Path) -> int:
    return len(rdflib.Graph().parse(path))


def read_with_pykeen(path: Path) -> int:
    from pykeen.triples import TriplesFactory

    return TriplesFactory.from_path(path).num_triples


def compare(title: str, ours: Work, name: str, theirs: Work, repeats: int) -> None:
    counts = [ours(), theirs()]
    walls: list[list[float]] = [[], []]
    cpus: list[list[float]] = [[], []]
    for _ in range(repeats):
        for side, work in enumerate((ours, theirs)):
            wall_start = time.perf_counter()
            cpu_start = time.process_time()
            work()
            walls[side].append(time.perf_counter() - wall_start)
            cpus[side].append(time.process_time() - cpu_start)
    our_wall, their_wall = map(statistics.median, walls)
    our_cpu, their_cpu = map(statistics.median, cpus)
    print(
        f"| {title} | {our_wall:.2f} s, {counts[0]:,} facts | {name}: {their_wall:.2f} s, {counts[1]:,} triples "
        f"| {their_wall / our_wall:.1f} | {their_cpu / our_cpu:.1f} |",
        flush=True,
    )


def random_facts(shared: Path, folder: Path, count: int) -> pl.DataFrame:
    sizes = ("--facts", count, "--entities", count // FACTS_PER_ENTITY, "--relations", RELATIONS)
    subprocess.run([sys.executable, shared / "tools/make_graph.py", folder, *map(str, sizes)], check=True)
    return pl.read_csv(folder / "facts.csv", infer_schema=False)


def turtle_files(shared: Path, folder: Path) -> list[Path]:
    paths = []
    for name in TURTLE_FILES:
        paths.append(folder / Path(name).name)
        paths[-1].write_bytes(gzip.decompress((shared / f"data/formats/{name}.gz").read_bytes()))
    facts = random_facts(shared, folder, TURTLE_FACTS)
    lines = (f":{head} :{relation} :{tail} .\n" for head, relation, tail in facts.iter_rows())
    paths.append(folder / "random.ttl")
    paths[-1].write_text("@prefix : <http://example.org/> .\n" + "".join(lines))
    return paths


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--facts", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print("| File | hyperqa | Alternative | Times faster | By CPU time |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for path in turtle_files(options.shared, folder):
            ours = partial(read_into_tables, path)
            compare(path.name, ours, "rdflib", partial(parse_with_rdflib, path), options.repeats)
        if not find_spec("pykeen"):
            sys.exit("PyKEEN is not installed, so the file of triples was not timed.")
        path = folder / "facts.tsv"
        random_facts(options.shared, folder, options.facts).write_csv(path, separator="\t", include_header=False)
        ours = partial(read_into_tables, path)
        compare(path.name, ours, "PyKEEN", partial(read_with_pykeen, path), options.repeats)


if __name__ == "__main__":
    main()
