"""A new network, and the starting weights in the package that `experiments.pretraining` makes."""

import json
from importlib.resources import files
from pathlib import Path

import safetensors.torch
from safetensors import safe_open

from hyperqa.models.parser import Parser, ParserConfig, ParserShape
from hyperqa.tasks.answerers.parser.features import ACTION_FEATURES, WORD_FEATURES
from hyperqa.tasks.answerers.parser.matching import DIRECT, Match
from hyperqa.tasks.language import english
from hyperqa.tasks.language.words import CUES, FUNCTION, LIGHT, stems
from hyperqa.tasks.programs.actions import OPS
from hyperqa.tasks.programs.menu import STATES

SHIPPED = Path(str(files(__package__).joinpath("shipped/weights.safetensors")))


def grammar_words() -> list[str]:
    """The stems that mean the same in every knowledge base."""
    return sorted({*FUNCTION, *LIGHT, *CUES, *stems(" ".join(english.load("grammar").values()))})


def new_network(config: ParserConfig, dimension: int, words: list[str], items: list[str]) -> Parser:
    """Row 0 of each table of embeddings stands for none."""
    shape = ParserShape(
        dimension, 1 + len(words), 1 + len(items), len(OPS), STATES, WORD_FEATURES, ACTION_FEATURES, len(Match), DIRECT
    )
    return Parser(config, shape)


def numbered(names: list[str]) -> dict[str, int]:
    return {name: number for number, name in enumerate(names, 1)}


def save_start(network: Parser, words: list[str], path: Path) -> None:
    tensors = {name: tensor.cpu().half() for name, tensor in network.state_dict().items() if name != "item.weight"}
    path.parent.mkdir(exist_ok=True)
    safetensors.torch.save_file(tensors, path, {"words": json.dumps(words)})


def load_start(network: Parser, words: list[str], path: Path = SHIPPED) -> None:
    """Words that the starting weights lack, and all items, keep their empty embeddings."""
    with safe_open(path, "pt") as file:
        known = numbered(json.loads(file.metadata()["words"]))
    tensors = safetensors.torch.load_file(path)
    tensors["word.weight"] = tensors["word.weight"][[0, *(known.get(word, 0) for word in words)]]
    network.load_state_dict(network.state_dict() | tensors)
