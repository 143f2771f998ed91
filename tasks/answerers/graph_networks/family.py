"""The graph networks and their baselines, from tables to ranked answers."""

from dataclasses import asdict
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from hyperqa.models.batching import Arrays
from hyperqa.models.gn import GraphNetwork
from hyperqa.models.graph_batches import GraphConfig, GraphExamples
from hyperqa.models.training import Ensemble, Network, Schedule, epochs_for, infer
from hyperqa.models.vqa_baselines import Fpmc
from hyperqa.tasks.answerers.family import ALTERNATIVES, Asked
from hyperqa.tasks.answerers.graph_networks.candidates import candidates_of
from hyperqa.tasks.answerers.graph_networks.encoding import encode
from hyperqa.tasks.answerers.graph_networks.graphs import Graphs, question_graphs
from hyperqa.tasks.answerers.supervised import Supervised
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.language.vectors import Vectors
from hyperqa.tasks.vision.scenes.pixels import CHANNELS, FEATURES, image_arrays
from hyperqa.warehouse import UserError

DECOY_SETS = 4  # drawn for each training question; the paper draws one
MAX_CHAINS = 3
TIE_DIGITS = 6  # probabilities that agree this far are a tie, however their batch was padded
col = pl.col


def _evidence(graphs: Graphs) -> pl.DataFrame:
    """These models do not point, so their evidence is the graph's edges that end in the answer."""
    edges = graphs.of_question.join(graphs.edges, on="graph")
    chains = edges.select("question", answer="object_text", chain=pl.concat_list("subject_text", "text", "object_text"))
    return chains.unique().sort("chain").group_by("question", "answer").agg(evidence=col("chain").head(MAX_CHAINS))


class GraphFamily(Supervised):
    factorised: ClassVar[bool] = False

    @classmethod
    def answerable(cls, knowledge: Knowledge, asked: Asked) -> pl.Expr:
        return super().answerable(knowledge, asked) | col("image").is_not_null()

    @classmethod
    def learn(cls, config: dict[str, Any], knowledge: Knowledge, train: Asked, hops: int, vectors: Vectors) -> Self:
        settings = GraphConfig(**config)
        counts = train.questions["answers"].explode().value_counts().sort("count", "answers", descending=[True, False])
        pixels = settings.image_features and len(knowledge["image_features"]) > 0
        common = counts["answers"].head(settings.open_answers).to_list()
        return cls(asdict(settings), {"hops": hops, "answers": common, "pixels": pixels}, vectors)

    def schedule(self, examples: int) -> Schedule:
        epochs = epochs_for(examples, passes=90_000, least=4, most=12)
        return Schedule(epochs, batch_size=64, learning_rate=3e-3, weight_decay=0.05)

    def network(self) -> Network:
        image = FEATURES * self.vocabulary["pixels"]
        config = GraphConfig(**self.config)
        members = (
            GraphNetwork(config, self.vectors.dimension, image, factorised=self.factorised)
            for _ in range(config.members)
        )
        return Ensemble(list(members), "chances")

    def _pixels(self, knowledge: Knowledge, images: pl.Series) -> Arrays:
        return {"image": image_arrays(knowledge, images, "features")} if self.vocabulary["pixels"] else {}

    def _graphs(self, knowledge: Knowledge, asked: Asked) -> Graphs:
        graphs = question_graphs(knowledge, asked, self.vocabulary["hops"], self.config["max_walks"])
        if not self.config["graph"]:
            return graphs._replace(nodes=graphs.nodes.clear(), edges=graphs.edges.clear())
        return graphs if self.config["edges"] else graphs._replace(edges=graphs.edges.clear())

    def _candidates(self, asked: Asked, graphs: Graphs, *, training: bool) -> pl.DataFrame:
        common = self.vocabulary["answers"]
        return candidates_of(asked, graphs, common, open_ended=self.config["open_ended"], training=training)

    def examples(self, knowledge: Knowledge, asked: Asked, *, training: bool) -> GraphExamples:
        graphs = self._graphs(knowledge, asked)
        candidates = self._candidates(asked, graphs, training=training)
        drawn = 1 if self.config["published"] else DECOY_SETS
        pixels_of = partial(self._pixels, knowledge)
        return encode(asked, graphs, candidates, self.vectors, pixels_of, decoy_sets=drawn if training else 0)

    def ranked(self, network: Network, knowledge: Knowledge, asked: Asked) -> pl.DataFrame:
        graphs = self._graphs(knowledge, asked)
        candidates = self._candidates(asked, graphs, training=False)
        examples = encode(asked, graphs, candidates, self.vectors, partial(self._pixels, knowledge), decoy_sets=0)
        probability = np.zeros(len(candidates))
        for chosen, output in infer(network, examples, batch_size=32):
            rows, owner, place = examples.candidates.locate(chosen)
            probability[rows] = output["chances"].cpu().numpy()[owner, place]
        best = candidates.select("question", answer="text", probability=probability)
        best = best.sort("question", -col("probability").round(TIE_DIGITS), maintain_order=True)
        best = best.filter(pl.int_range(pl.len()).over("question") < ALTERNATIVES)
        best = best.join(_evidence(graphs), on=["question", "answer"], how="left", maintain_order="left")
        return best.with_columns(
            col("evidence").fill_null([]), in_set=col("question").is_first_distinct(), operator=pl.lit("classifier")
        )


class FactorisedFamily(GraphFamily):
    factorised = True


class FpmcFamily(GraphFamily):
    def network(self) -> Network:
        return Fpmc(GraphConfig(**self.config), self.vectors.dimension, FEATURES * self.vocabulary["pixels"], 0)


class AttentionFamily(GraphFamily):
    def network(self) -> Network:
        if not self.vocabulary["pixels"]:
            raise UserError("This model attends to pixels. Build with photos and --image-features on.")
        return Fpmc(GraphConfig(**self.config), self.vectors.dimension, 0, CHANNELS)

    def _pixels(self, knowledge: Knowledge, images: pl.Series) -> Arrays:
        return {"maps": image_arrays(knowledge, images, "map")}
