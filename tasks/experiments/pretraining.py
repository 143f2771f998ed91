"""Make the default model's starting weights, from made-up knowledge bases alone.

python -m hyperqa.tasks.experiments.pretraining [--questions N] [--out FILE]
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from random import Random

import numpy as np
import torch

from hyperqa.models.batching import Batch
from hyperqa.models.devices import best_device
from hyperqa.models.parser import ParserConfig
from hyperqa.tasks.answerers.parser.batches import Batcher
from hyperqa.tasks.answerers.parser.matching import Matcher
from hyperqa.tasks.answerers.parser.practising import lessons
from hyperqa.tasks.answerers.parser.reader import Reader
from hyperqa.tasks.answerers.parser.trainer import BATCH_SIZE, Trainer, batched
from hyperqa.tasks.answerers.parser.weights import SHIPPED, grammar_words, load_start, new_network, numbered, save_start
from hyperqa.tasks.building.runner import run_build
from hyperqa.tasks.experiments.made_up import Filler, WorldSchema, encyclopaedia, random_schema
from hyperqa.tasks.experiments.runs import open_knowledge
from hyperqa.tasks.language import english
from hyperqa.tasks.language.vectors import default_vectors
from hyperqa.tasks.options import BuildOptions
from hyperqa.tasks.programs.practice.questions import Questions
from hyperqa.tasks.programs.schema import Schema
from hyperqa.tasks.programs.vocabulary import Vocabulary
from hyperqa.tasks.programs.world import World
from hyperqa.warehouse import Warehouse

QUESTIONS = 480_000
RATE = 2e-3
RANDOM_WORLDS = 40
LARGE_WORLDS = 8
_TYPED = 0.8
_WITHOUT_LEXICON = 0.15  # then words that only the lexicon has must be guessed, as words beyond it will be
_WITH_PHOTOS = 0.3


def _world(schema: WorldSchema, folder: Path, rng: Random) -> World:
    (folder / "source").mkdir(parents=True)
    for name, table in Filler(schema, rng).tables(rng.random() < _TYPED).items():
        table.write_csv(folder / "source" / f"{name}.csv")
    store = Warehouse(folder / "warehouse")
    run_build(store, BuildOptions(str(folder / "source"), hops=1))
    return World(open_knowledge(store, store.manifest()))


def _batches(world: World, words: list[str], rng: Random) -> Iterator[Batch]:
    schema = Schema(world)
    vocabulary = Vocabulary(schema)
    people = [
        kind
        for kind in schema.links
        if "person" in vocabulary.broad_kinds(1 << kind) and 0 < kind < schema.first_value_kind
    ]
    questions = Questions(vocabulary, rng, people if rng.random() < _WITH_PHOTOS else [])
    noise = np.random.default_rng(rng.getrandbits(32))
    streams = []
    for known in (vocabulary, Vocabulary(schema, lexicon=False)):
        reader = Reader(Matcher(known, default_vectors()))
        streams.append((Batcher(reader, numbered(words), {}, best_device()), lessons(reader, questions, rng)))
    while True:
        batcher, stream = streams[rng.random() < _WITHOUT_LEXICON]
        pool = [next(stream) for _ in range(3 * BATCH_SIZE)]
        yield from (batcher.lessons(batch, noise) for batch in batched(iter(pool), noise))


def pretrain(questions: int, out: Path, start: Path | None = None, rate: float = RATE, seed: int = 0) -> None:
    rng, words = Random(seed), grammar_words()
    torch.manual_seed(seed)
    network = new_network(ParserConfig(), default_vectors().dimension, words, [])
    if start:
        load_start(network, words, start)
    trainer = Trainer(network.to(best_device()), rate)
    schemas = [*english.load("worlds").values(), *(random_schema(rng) for _ in range(RANDOM_WORLDS))]
    schemas += [encyclopaedia(rng) for _ in range(LARGE_WORLDS)]
    with tempfile.TemporaryDirectory() as folder:
        worlds = [_world(schema, Path(folder, str(number)), rng) for number, schema in enumerate(schemas)]
        streams = [_batches(world, words, rng) for world in worlds]
        steps, losses, started = questions // BATCH_SIZE, [], time.process_time()
        for step in range(steps):
            losses.append(trainer.step([next(rng.choice(streams))], step / steps))
            if len(losses) == 500 or step == steps - 1:
                print(
                    f"{step + 1} of {steps} steps, {time.process_time() - started:.0f} s: loss {np.mean(losses):.3f}",
                    flush=True,
                )
                save_start(network, words, out)
                losses.clear()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--questions", type=int, default=QUESTIONS)
    parser.add_argument("--out", type=Path, default=SHIPPED)
    parser.add_argument("--start", type=Path, help="weights to go on from")
    parser.add_argument("--rate", type=float, default=RATE)
    parser.add_argument("--seed", type=int, default=0)
    pretrain(**vars(parser.parse_args()))
