"""A trained model on disk: `weights.safetensors` and `checkpoint.json`. Nothing is pickled."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError

from hyperqa.models.devices import best_device, is_out_of_memory
from hyperqa.models.training import Network
from hyperqa.tasks.answerers.catalog import model_named
from hyperqa.tasks.answerers.family import Family, Recipe
from hyperqa.tasks.language.vectors import WordTable, default_vectors
from hyperqa.warehouse import UserError

FORMAT = 2
DESCRIPTION, WEIGHTS = "checkpoint.json", "weights.safetensors"


@dataclass
class Checkpoint:
    run_id: str
    settings: dict[str, Any]  # model, split, fold, wording, seed, schedule and so on
    family: Recipe
    network: Network
    learned_from: NDArray[np.int64]  # fingerprints of the training and validation questions
    answer_counts: dict[str, int]  # how often training saw each answer
    calibration: tuple[float, float] = (1.0, 0.0)
    wordings: NDArray[np.int64] | None = None  # hashes of those questions' masked wordings; format 1 has none

    def answering_family(self) -> Family:
        if not isinstance(self.family, Family):
            raise UserError(
                f"Run {self.run_id} makes scene graphs and answers no questions. Choose another with --run."
            )
        return self.family

    def files(self) -> dict[str, bytes]:
        tensors = {f"network.{name}": tensor.cpu().contiguous() for name, tensor in self.network.state_dict().items()}
        tensors["learned_from"] = torch.from_numpy(self.learned_from.copy())
        if self.wordings is not None:
            tensors["wordings"] = torch.from_numpy(self.wordings.copy())
        vectors = self.family.vectors
        words = None
        if isinstance(vectors, WordTable):
            tensors["vectors"], words = torch.from_numpy(vectors.table), vectors.words
        weights = safetensors.torch.save(tensors)
        description = {
            "format": FORMAT,
            "run_id": self.run_id,
            "settings": self.settings,
            "config": self.family.config,
            "calibration": self.calibration,
            "weights_sha256": hashlib.sha256(weights).hexdigest(),
            "vocabulary": self.family.vocabulary,
            "answer_counts": self.answer_counts,
            "vector_words": words,
        }
        return {WEIGHTS: weights, DESCRIPTION: json.dumps(description).encode()}


def _read(folder: Path) -> Checkpoint:
    stored = json.loads((folder / DESCRIPTION).read_bytes())
    if stored["format"] > FORMAT:
        raise UserError(
            f"{folder} has format version {stored['format']}, and this release reads up to {FORMAT}. Upgrade hyperqa."
        )
    if stored["format"] == 1 and stored["settings"]["model"] == "hyperqa":  # then the name of `pointer`
        stored["settings"]["model"] = "pointer"
    weights = (folder / WEIGHTS).read_bytes()
    if hashlib.sha256(weights).hexdigest() != stored["weights_sha256"]:
        raise ValueError(f"{WEIGHTS} has changed")
    tensors = safetensors.torch.load(weights)
    words = stored["vector_words"]
    vectors = WordTable(words, tensors.pop("vectors").numpy()) if words else default_vectors()
    learned_from = tensors.pop("learned_from").numpy()
    wordings = tensors.pop("wordings").numpy() if "wordings" in tensors else None
    family = model_named(stored["settings"]["model"]).family(stored["config"], stored["vocabulary"], vectors)
    network = family.network()
    network.load_state_dict({name.removeprefix("network."): tensor for name, tensor in tensors.items()})
    network.to(best_device()).eval()
    return Checkpoint(
        run_id=stored["run_id"],
        settings=stored["settings"],
        family=family,
        network=network,
        learned_from=learned_from,
        answer_counts=stored["answer_counts"],
        calibration=tuple(stored["calibration"]),
        wordings=wordings,
    )


def load_checkpoint(folder: Path) -> Checkpoint:
    try:
        return _read(folder)
    except (MemoryError, OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        if is_out_of_memory(error):
            raise UserError(f"There is not enough memory to load the checkpoint in {folder}. Free some.") from error
        if isinstance(error, OSError) and not isinstance(error, FileNotFoundError):
            raise UserError(f"The checkpoint in {folder} cannot be read: {error}.") from error
        raise UserError(
            f"The checkpoint in {folder} is damaged ({error}). Restore it, or run `hyperqa train` again."
        ) from error
