"""Time each stage beside its alternative, and print one table.

    python benchmarks/run.py SHARED [NAME ...]

SHARED holds `data/` (PathQuestion, MetaQA, faces, Visual Genome) and `tools/` (the stand-ins' generators).
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import baselines
import numpy as np
import polars as pl
import pyarrow as pa
import torch
import torch.nn.functional as F

from hyperqa.flows import api
from hyperqa.models.batching import Loader
from hyperqa.models.classifier import HypergraphConfig
from hyperqa.models.devices import best_device, precision
from hyperqa.models.gn import GraphNetwork
from hyperqa.models.graph_batches import GraphConfig
from hyperqa.models.training import fit, infer
from hyperqa.tasks.answerers.catalog import model_named, settings_for
from hyperqa.tasks.building.walking import WALKS_PER_FILE
from hyperqa.tasks.experiments.runs import open_knowledge
from hyperqa.tasks.experiments.splits import labelled_questions
from hyperqa.tasks.graph.edges import Graph
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.graph.walks import count_routes, list_walks, shards, within_budget
from hyperqa.tasks.language.vectors import default_vectors
from hyperqa.warehouse import Warehouse

Row = tuple[str, str, str, float | None]  # work, ours, the alternative, how many times faster
PAPER_ACCURACY, BASELINE_EPOCHS = 0.964, 26


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def command(*arguments: object) -> tuple[float, float]:
    """A new process's seconds and peak gigabytes."""
    started = time.perf_counter()
    # Through a small parent, since a child's peak starts at its parent's size.
    watch = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, "
        "stdout=subprocess.DEVNULL); print(resource.getrusage(-1).ru_maxrss)"
    )
    peak = subprocess.check_output(
        [sys.executable, "-S", "-c", watch, Path(sys.executable).with_name("hyperqa"), *map(str, arguments)]
    )
    return time.perf_counter() - started, int(peak) * 1024 / 1e9


class Bench:
    def __init__(self, shared: Path, scratch: Path) -> None:
        self.shared, self.scratch = shared, scratch
        self.stand_in, self.built, self.parts = cache(self._stand_in), cache(self._built), cache(self._parts)

    def _stand_in(self, tool: str) -> Path:
        subprocess.run(
            [sys.executable, self.shared / f"tools/make_{tool}.py", self.scratch / tool],
            check=True,
            capture_output=True,
        )
        return self.scratch / tool

    def _built(self, name: str) -> Knowledge:
        store, made = Warehouse(self.scratch / f"built-{name}"), name in ("kvqa", "qavg")
        source = self.stand_in(name) if made else self.shared / "data" / ("metaqa" if "hop" in name else "pathquestion")
        api.build(source, subset=None if made else name, warehouse=store.root)
        return open_knowledge(store, store.manifest())

    def _parts(self, name: str, model: str, preset: str | None) -> tuple:
        """A model's family and schedule, with the training and validation questions of the random split."""
        knowledge = self.built(name)
        build, asked = knowledge.store.manifest().build, labelled_questions(knowledge, "random", 0, "original")
        train, validation = (asked.filter(pl.col("part") == part) for part in ("train", "val"))
        settings = settings_for(model, preset, build["label"], build["hops"], {})
        family = model_named(model).family.learn(settings["config"], knowledge, train, build["hops"], default_vectors())
        return family, replace(family.schedule(len(train)), **settings["schedule"]), train, validation

    def _ht_rates(self, name: str, batches: int) -> tuple[float, float, float, float]:
        """Questions a second: our training and inference, then the baseline's."""
        family, schedule, train, _ = self.parts(name, "ht", "paper")
        size, config, device = schedule.batch_size, HypergraphConfig(**family.config), best_device()
        chosen = np.random.default_rng(0).permutation(len(train)) < 16 * size
        examples, network = (
            family.examples(self.built(name), train.filter(pl.Series(chosen)), training=True),
            family.network(),
        )
        stock = baselines.StockTransformer(config, examples, len(family.vocabulary["answers"])).to(device)
        padded = torch.utils.data.Subset(
            baselines.PaddedExamples(examples, (config.max_question, config.max_knowledge)), range(batches * size)
        )
        optimizer = torch.optim.Adam(stock.parameters(), schedule.learning_rate)

        def stock_epoch(training: bool) -> None:
            with torch.set_grad_enabled(training):
                for question, facts, answer in torch.utils.data.DataLoader(padded, size):
                    loss = F.cross_entropy(
                        stock.train(training)(question.to(device), facts.to(device)), answer.to(device)
                    )
                    if training:
                        optimizer.zero_grad()
                        loss.backward()
                        optimizer.step()
                    loss.item()

        ours = (
            lambda: fit(network, examples, None, replace(schedule, epochs=1), 0),
            lambda: [
                output["hit"].sum().item() for _, output in infer(network, examples, half=schedule.half_precision)
            ],
        )
        ours[0]()
        return (
            *(len(examples) / seconds(work) for work in ours),
            *(len(padded) / seconds(lambda mode=mode: stock_epoch(mode)) for mode in (True, False)),
        )

    def ht(self) -> Iterator[Row]:
        for name, batches in (("PQ-3H", 6), ("PQL-3H", 3), ("kvqa", 1)):
            rates = self._ht_rates(name, batches)
            for work, ours, theirs in (("training", rates[0], rates[2]), ("inference", rates[1], rates[3])):
                yield (
                    f"`ht` {work}, {name}",
                    f"{ours:.0f} questions/s",
                    f"{theirs:.0f}, padded stock layers",
                    ours / theirs,
                )

    def learning(self) -> Iterator[Row]:
        _, _, rate, _ = self._ht_rates("PQ-2H", 8)
        family, schedule, train, validation = self.parts("PQ-2H", "pointer", None)
        knowledge, started = self.built("PQ-2H"), time.perf_counter()
        held_out, examples = (family.examples(knowledge, part, training=part is train) for part in (validation, train))
        torch.manual_seed(0)
        network, spent, epochs = family.network(), time.perf_counter() - started, 0

        def on_step(step: int, steps: int, history: list) -> None:
            nonlocal epochs
            if len(history) > epochs:
                epochs = len(history)
                right = sum(
                    int((output["hit"] > 0.75).sum()) for _, output in infer(network, held_out)
                )  # over half its weight
                if right >= PAPER_ACCURACY * len(held_out):
                    raise StopIteration(history[-1].seconds)
                network.train()

        try:
            fit(network, examples, held_out, schedule, 0, on_step)
        except StopIteration as reached:
            ours, theirs = spent + reached.value, BASELINE_EPOCHS * len(train) / rate
            yield (
                "`pointer` to 96.4% validation accuracy, PQ-2H",
                f"{ours:.1f} s, epoch {epochs}",
                f"{theirs:.0f} s: 26 epochs at {rate:.0f} questions/s",
                theirs / ours,
            )

    def walks(self) -> Iterator[Row]:
        knowledge = self.built("2-hop")
        facts, seeds, out = (
            knowledge["facts"],
            knowledge["links"]["entity"].unique().to_numpy(),
            self.scratch / "walks.parquet",
        )
        edges, counts = knowledge.graph.edges_from(np.arange(len(knowledge["entities"])), inverse=True), []

        def walk() -> None:
            graph = Graph.of(facts, knowledge.graph.relations, len(knowledge["entities"]))
            routes = within_budget(graph, count_routes(graph, seeds, 2, inverse=True), 10**9)
            counts.append(routes["listed"].sum())
            for shard in shards(routes, "seed", "listed", WALKS_PER_FILE):
                knowledge.store.write("walks", list_walks(graph, shard))

        ours, edges = seconds(walk, 5), pa.table(list(edges.values()), names=["head", "step", "tail"])
        for name, work in (
            ("DuckDB's recursive query", baselines.walks_by_recursive_query),
            ("Python dicts", baselines.walks_by_dicts),
        ):
            theirs = seconds(lambda work=work: counts.append(work(edges, seeds.tolist(), out)), 5)
            assert len(set(counts)) == 1
            yield (
                f"MetaQA's {counts[0]:,} two-hop walks to Parquet",
                f"{ours:.2f} s",
                f"{theirs:.1f} s, {name}",
                theirs / ours,
            )

    def faces(self) -> Iterator[Row]:
        import cv2
        from insightface.app import FaceAnalysis
        from PIL import Image

        from hyperqa.tasks.vision.faces.detection import FaceReader, embeddings

        folder, rng, groups = self.shared / "data/faces", np.random.default_rng(0), []
        labels = dict(pl.read_csv(folder / "labels.csv")["image", "entity"].iter_rows())
        portraits = {folder / "photos" / image: {entity} - {None} for image, entity in labels.items()}
        for number in range(24):
            canvas, cast = (
                Image.effect_noise((1000, 750), 24).convert("RGB").resize((4000, 3000)),
                rng.choice(sorted(labels), 6, replace=False),
            )
            for place, image in enumerate(cast):
                side = int(rng.integers(400, 1000))
                canvas.paste(
                    Image.open(folder / "photos" / image).resize((side, side)),
                    (150 + 1300 * (place % 3), 300 + 1400 * (place // 3)),
                )
            canvas.save(path := self.scratch / f"group-{number}.jpg", quality=90)
            groups.append((path, {labels[image] for image in cast} - {None}))
        stock = FaceAnalysis(str(folder / "pack"), allowed_modules=["detection", "recognition"])
        stock.prepare(ctx_id=0)
        reader, references = FaceReader(folder / "pack"), sorted((folder / "gallery").iterdir())

        def theirs(paths: list[Path]) -> list:
            return [[face.normed_embedding for face in stock.get(cv2.imread(str(path)))] for path in paths]

        readers = (lambda paths: [embeddings(faces) for faces in reader.read(paths)], theirs)
        galleries = [
            [(path.stem, vector) for path, found in zip(references, read(references), strict=True) for vector in found]
            for read in readers
        ]
        for name, photos in (("portraits", portraits), ("12-megapixel group photos", dict(groups))):
            rates, shown = [], []
            for read, gallery in zip(readers, galleries, strict=True):
                started, found = time.perf_counter(), read(list(photos))
                rates.append(len(photos) / (time.perf_counter() - started))
                named = [
                    {entity for entity, known in gallery for vector in faces if known @ vector > 0.45}
                    for faces in found
                ]
                recall = sum(len(names & cast) for names, cast in zip(named, photos.values(), strict=True)) / sum(
                    map(len, photos.values())
                )
                shown.append(f"{rates[-1]:.1f} images/s, recall {recall:.1%}")
            yield f"Faces, {name}", shown[0], f"{shown[1]}, `FaceAnalysis.get`", rates[0] / rates[1]

    def graph_network(self) -> Iterator[Row]:
        family, schedule, train, _ = self.parts("qavg", "u-gn", "paper")
        examples, device = family.examples(self.built("qavg"), train, training=True), best_device()
        _, batch = next(Loader(examples, schedule.batch_size, device).batches(np.random.default_rng(0)))
        batch["image"] = torch.randn(schedule.batch_size, 2048, device=device)  # the stand-in has no pixels
        ours = GraphNetwork(GraphConfig(**family.config), 256, 2048, factorised=False).to(device)
        theirs, gold = baselines.MetaLayerNetwork(ours).to(device), batch["choice_gold"].float()
        times = []
        for network, loss in (
            (ours, lambda: ours(batch)["loss"].mean()),
            (theirs, lambda: F.binary_cross_entropy_with_logits(theirs(batch), gold)),
        ):
            optimizer = torch.optim.Adam(network.parameters(), fused=True)

            def step(optimizer: torch.optim.Optimizer = optimizer, loss: Callable = loss) -> None:
                optimizer.zero_grad()
                with precision(device, half=False):
                    loss().backward()
                optimizer.step()

            times.append(seconds(step, 3))
        yield (
            "`u-gn` training step, published size, float32",
            f"{times[0]:.2f} s",
            f"{times[1]:.2f} s, `MetaLayer`",
            times[1] / times[0],
        )

    def commands(self) -> Iterator[Row]:
        source, where = self.stand_in("kvqa"), ("--warehouse", self.scratch / "commands")
        (first, peak), (again, _) = (command("build", source, *where) for _ in range(2))
        yield "Build the KVQA stand-in", f"{first:.1f} s, {peak:.2f} GB", "", None
        yield "Build it again, unchanged", f"{again:.2f} s", "", None
        api.train(warehouse=where[1], epochs=1)
        people = api.sql(
            "SELECT DISTINCT entity, name FROM links WHERE position = 1 ORDER BY md5(entity) LIMIT 101",
            warehouse=where[1],
        )
        seed, name = people[0].values()
        question = "In which country was the person in the image born?"
        for work, arguments in {
            "`hyperqa --help`": ("--help",),
            "`hyperqa sql`, one seed's hyperedges": ("sql", f"FROM hyperedges WHERE seed = '{seed}'", *where),
            "`hyperqa ask`": ("ask", question, "--entity", name, *where),
            "`hyperqa evaluate`, 15,308 questions": ("evaluate", *where),
            "`hyperqa report`": ("report", "--out", self.scratch / "report.html", *where),
        }.items():
            yield work, f"{statistics.median(command(*arguments)[0] for _ in range(3)):.2f} s", "", None
        model = api.load(warehouse=where[1])
        took = statistics.median(seconds(partial(model.ask, question, entities=[one["name"]])) for one in people)
        yield "`ask`, model loaded, median of 101 people", f"{1000 * took:.0f} ms", "", None
        larger, peak = command(
            "build", baselines.ten_times(source, self.scratch / "larger"), "--warehouse", self.scratch / "larger-built"
        )
        yield (
            "Build ten times its questions and facts",
            f"{larger:.0f} s ({larger / first:.1f} times), {peak:.1f} GB",
            "",
            None,
        )
        took, peak = command(
            "build", self.shared / "data/metaqa", "--subset", "3-hop", "--warehouse", self.scratch / "metaqa"
        )
        yield "Build MetaQA at three hops", f"{took:.0f} s, {peak:.1f} GB", "", None


def main() -> None:
    names = ["ht", "learning", "walks", "faces", "graph_network", "commands"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(names)}")
    arguments = parser.parse_args()
    print(f"{os.cpu_count()} cores, {best_device()}\n\n| Work | hyperqa | Alternative | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments.shared, Path(scratch))
        for name in arguments.names or names:
            for work, ours, theirs, ratio in getattr(bench, name)():
                print(f"| {work} | {ours} | {theirs} | {f'{ratio:.1f}x' if ratio else ''} |", flush=True)


if __name__ == "__main__":
    main()
