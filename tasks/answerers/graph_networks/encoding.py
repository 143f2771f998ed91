"""From questions, their graphs and their candidates to a graph network's examples."""

from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hyperqa.models.batching import Arrays, Ragged
from hyperqa.models.graph_batches import GraphExamples
from hyperqa.tasks.answerers.family import Asked, rows_of
from hyperqa.tasks.answerers.graph_networks.graphs import Graphs
from hyperqa.tasks.language.text import UNIT
from hyperqa.tasks.language.vectors import Vectors

MAX_WORDS = 32


def encode(
    asked: Asked,
    graphs: Graphs,
    candidates: pl.DataFrame,
    vectors: Vectors,
    pixels_of: Callable[[pl.Series], Arrays],
    decoy_sets: int,
) -> GraphExamples:
    of_question, nodes, edges = graphs
    questions = asked.questions["text"]
    units = [UNIT.findall(text.lower())[:MAX_WORDS] or [""] for text in questions]
    words = pl.Series([word for found in units for word in found], dtype=pl.String)
    used = (pl.Series([""]), questions, words, candidates["text"], nodes["text"], nodes["attributes"], edges["text"])
    texts = pl.concat([column.unique() for column in used]).unique().sort()
    images = asked.questions["image"].fill_null("")

    def coded(column: pl.Series) -> NDArray:
        return column.cast(pl.Enum(texts)).to_physical().to_numpy()

    def per_graph(frame: pl.DataFrame, **columns: NDArray) -> Ragged:
        return Ragged(np.bincount(frame["graph"].to_numpy(), minlength=of_question["graph"].n_unique()), columns)

    per_question = {
        "graph": of_question["graph"].to_numpy(),
        "text": coded(questions),
        "image": images.rank("dense").to_numpy() - 1,
    }
    marks = {"gold": candidates["gold"].to_numpy(), "set": candidates["set"].to_numpy()}
    ends = {"subject": edges["subject_node"].to_numpy(), "object": edges["object_node"].to_numpy()}
    return GraphExamples(
        questions=per_question,
        words=Ragged(np.array(list(map(len, units))), {"text": coded(words)}),
        candidates=rows_of(candidates, len(asked), text=coded(candidates["text"]), **marks),
        nodes=per_graph(nodes, text=coded(nodes["text"]), attributes=coded(nodes["attributes"])),
        edges=per_graph(edges, text=coded(edges["text"]), **ends),
        images=pixels_of(images.unique().sort()),
        shared={"vectors": vectors.embed(texts.to_list())},
        decoy_sets=decoy_sets,
    )
