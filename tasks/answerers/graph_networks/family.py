"""The graph networks and their baselines, from tables to ranked answers."""

from dataclasses import asdict
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from hyperqa.models.batching import Arrays, Ragged
from hyperqa.models.gn import GraphNetwork
from hyperqa.models.graph_batches import DECOYS_PER_SET, GraphConfig, GraphExamples
from hyperqa.models.training import Ensemble, Network, Schedule, infer
from hyperqa.models.vqa_baselines import Fpmc
from hyperqa.tasks.answerers.family import ALTERNATIVES, Asked, rows_of
from hyperqa.tasks.answerers.supervised import Supervised
from hyperqa.tasks.graph.knowledge import Knowledge, keyed
from hyperqa.tasks.graph.walks import list_walks, within_budget
from hyperqa.tasks.language.hashing import hashed
from hyperqa.tasks.language.text import UNIT
from hyperqa.tasks.language.vectors import Vectors
from hyperqa.tasks.linking.links import PICTURED
from hyperqa.tasks.vision.scenes.pixels import CHANNELS, FEATURES, image_arrays
from hyperqa.warehouse import UserError

MAX_WORDS = 32
col = pl.col


def _fact_graphs(
    knowledge: Knowledge, seeds: pl.DataFrame, hops: int, budget: int
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The facts on the walks from each (graph, entity): their nodes, and their edges."""
    graph = knowledge.graph
    walks = list_walks(
        graph, within_budget(graph, knowledge.routes(seeds["entity"].unique().to_numpy(), hops, inverse=False), budget)
    )
    before = [
        pl.when(col("hops") == hop + 1).then(f"node{hop}") for hop in range(1, hops) if f"node{hop}" in walks.columns
    ]
    steps = walks.select(
        "tail",
        entity="seed",
        head=pl.coalesce(*before, "seed"),
        step=col("path") // graph.base ** (col("hops").cast(pl.Int64) - 1),
    )
    facts = seeds.join(steps, on="entity").select("graph", "head", "step", "tail").unique()
    nodes = pl.concat([seeds["graph", "entity"], facts.select("graph", entity="tail")]).unique()
    nodes = nodes.join(
        seeds.group_by("graph", "entity").agg(col("attributes").max()), on=["graph", "entity"], how="left"
    )
    labels = pl.Series(["", *map(graph.label, range(1, graph.base))])
    return (
        nodes.select(
            "graph", "attributes", key=pl.format("entity {}", "entity"), text=knowledge.name_of(nodes["entity"])
        ),
        facts.select(
            "graph",
            subject=pl.format("entity {}", "head"),
            object=pl.format("entity {}", "tail"),
            text=labels.gather(facts["step"]),
        ),
    )


def question_graphs(
    knowledge: Knowledge, asked: Asked, hops: int, budget: int
) -> tuple[pl.Series, pl.DataFrame, pl.DataFrame]:
    """Each question's graph number, and the graphs' nodes and edges: its photo's scene, joined to its entities'
    facts.
    """
    place = pl.format("place {} from left, {} from right", "position", col("out_of") + 1 - col("position"))
    links = asked.links.filter(col("source") != "similar").with_columns(
        attributes=pl.when(col("source").is_in(PICTURED)).then(place)
    )
    cast = links.group_by("question").agg(cast=col("entity").cast(pl.String).sort().str.join(" "))
    questions = asked.questions.join(cast, on="question", how="left", maintain_order="left")
    questions = questions.select(
        "question", "image", graph=pl.struct(col("image", "cast").fill_null("")).rank("dense") - 1
    )
    first = questions.unique("graph", keep="first")
    fact_nodes, fact_edges = _fact_graphs(knowledge, links.join(first, on="question"), hops, budget)

    objects = knowledge["scene_objects"].join(first, on="image")
    # A person's box and their entity are one node.
    tied = knowledge["entities"].select("entity", "code", known="name")
    objects = objects.join(tied, on="entity", how="left").with_columns(
        key=pl.coalesce(pl.format("entity {}", "code"), "object " + col("object_id"))
    )
    scene_nodes = objects.select(
        "graph", attributes=col("attributes").list.sort().list.join(" "), key="key", text=pl.coalesce("known", "name")
    )
    scene_edges = knowledge["scene_relations"].join(first, on="image")
    for end in ("subject", "object"):
        scene_edges = scene_edges.join(
            objects.select("graph", **{f"{end}_id": "object_id", end: "key"}), on=["graph", f"{end}_id"]
        )
    nodes = (
        pl.concat([fact_nodes, scene_nodes])
        .group_by("graph", "key")
        .agg(col("text").first(), col("attributes").drop_nulls().sort().str.join(" "))
    )
    nodes = nodes.sort("graph", "key").with_columns(node=pl.int_range(pl.len()).over("graph"))
    edges = pl.concat([fact_edges, scene_edges.select("graph", "subject", "object", text="predicate")])
    for end in ("subject", "object"):
        edges = edges.join(
            nodes.select("graph", **{end: "key", f"{end}_node": "node", f"{end}_text": "text"}), on=["graph", end]
        )
    return questions["graph"], nodes, edges.sort("graph", "subject", "object", "text")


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
        return cls(
            asdict(settings),
            {"hops": hops, "answers": counts["answers"].head(settings.open_answers).to_list(), "pixels": pixels},
            vectors,
        )

    def schedule(self, examples: int) -> Schedule:
        return Schedule(int(np.clip(round(90_000 / examples), 4, 12)), 64, 3e-3, weight_decay=0.05)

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

    def _candidates(self, asked: Asked, names: pl.DataFrame, training: bool) -> pl.DataFrame:
        """(question, text, gold, set): a question's choices or, with none, common answers and its graph's names."""
        questions = asked.questions
        closed = questions.filter(col("choices").list.len() > 0, not self.config["open_ended"])
        opened = questions.join(closed, on="question", how="anti").select("question")
        gold = questions.select("question", text="answers").explode("text").drop_nulls()
        parts = [
            closed.select("question", text="choices").explode("text"),
            opened.join(pl.DataFrame({"text": self.vocabulary["answers"]}), how="cross"),
            names.join(opened, on="question", how="semi"),
            gold if training else gold.clear(),
        ]
        rows, gold = (frame.with_columns(key=keyed(frame["text"])) for frame in (pl.concat(parts), gold))
        rows = rows.unique(["question", "key"], keep="first").join(
            gold.select("question", "key", gold=True).unique(), on=["question", "key"], how="left"
        )
        decoys = (
            closed.select("question", text="decoys")
            .explode("text")
            .with_columns(given=pl.int_range(pl.len()).over("question"))
        )
        rows = rows.join(decoys.unique(["question", "text"], keep="first"), on=["question", "text"], how="left")
        # The order comes from the text alone, so a tie favours neither a place nor the right answer.
        texts = rows["text"].unique()
        rows = rows.with_columns(
            col("gold").fill_null(False), luck=col("text").replace_strict(texts, hashed(texts))
        ).sort("question", "luck")
        wrong = (~col("gold")).cum_sum().over("question").cast(pl.Int64) - 1
        return rows.select("question", "text", "gold", set=pl.coalesce("given", wrong).clip(0) // DECOYS_PER_SET)

    def _encode(
        self, knowledge: Knowledge, asked: Asked, training: bool
    ) -> tuple[GraphExamples, pl.DataFrame, pl.DataFrame]:
        config, count = self.config, len(asked)
        graphs, nodes, edges = question_graphs(knowledge, asked, self.vocabulary["hops"], config["max_walks"])
        if not config["graph"]:
            nodes = nodes.clear()
        if not (config["graph"] and config["edges"]):
            edges = edges.clear()
        numbers = asked.questions.select("question", graph=graphs)
        candidates = self._candidates(asked, numbers.join(nodes, on="graph")["question", "text"], training)
        units = [UNIT.findall(text.lower())[:MAX_WORDS] or [""] for text in asked.questions["text"]]
        words = pl.Series([word for found in units for word in found], dtype=pl.String)
        used = (
            pl.Series([""]),
            asked.questions["text"],
            words,
            candidates["text"],
            nodes["text"],
            nodes["attributes"],
            edges["text"],
        )
        texts = pl.concat([column.unique() for column in used]).unique().sort()

        def coded(column: pl.Series) -> np.ndarray:
            return column.cast(pl.Enum(texts)).to_physical().to_numpy()

        def per_graph(frame: pl.DataFrame, **columns: np.ndarray) -> Ragged:
            return Ragged(np.bincount(frame["graph"].to_numpy(), minlength=graphs.n_unique()), columns)

        images = asked.questions["image"].fill_null("")
        examples = GraphExamples(
            {
                "graph": graphs.to_numpy(),
                "text": coded(asked.questions["text"]),
                "image": images.rank("dense").to_numpy() - 1,
            },
            Ragged(np.array(list(map(len, units))), {"text": coded(words)}),
            rows_of(
                candidates,
                count,
                text=coded(candidates["text"]),
                gold=candidates["gold"].to_numpy(),
                set=candidates["set"].to_numpy(),
            ),
            per_graph(nodes, text=coded(nodes["text"]), attributes=coded(nodes["attributes"])),
            per_graph(
                edges,
                text=coded(edges["text"]),
                subject=edges["subject_node"].to_numpy(),
                object=edges["object_node"].to_numpy(),
            ),
            self._pixels(knowledge, images.unique().sort()),
            {"vectors": self.vectors.embed(texts.to_list())},
            # The paper draws one of the two kinds of decoy for each question.
            decoy_sets=training * (1 if config["published"] else 4),
        )
        return examples, candidates, numbers.join(edges, on="graph")

    def examples(self, knowledge: Knowledge, asked: Asked, *, training: bool) -> GraphExamples:
        return self._encode(knowledge, asked, training)[0]

    def ranked(self, network: Network, knowledge: Knowledge, asked: Asked) -> pl.DataFrame:
        examples, candidates, edges = self._encode(knowledge, asked, False)
        probability = np.zeros(len(candidates))
        for chosen, output in infer(network, examples, batch_size=32):
            rows, owner, place = examples.candidates.locate(chosen)
            probability[rows] = output["chances"].cpu().numpy()[owner, place]
        best = candidates.select("question", answer="text", probability=probability)
        best = best.sort("question", col("probability").round(6), descending=[False, True], maintain_order=True)
        # These models do not point, so their evidence is the graph's edges that end in the answer.
        chains = (
            edges.select("question", answer="object_text", chain=pl.concat_list("subject_text", "text", "object_text"))
            .unique()
            .sort("chain")
        )
        return (
            best.filter(pl.int_range(pl.len()).over("question") < ALTERNATIVES)
            .join(
                chains.group_by("question", "answer").agg(evidence=col("chain").head(3)),
                on=["question", "answer"],
                how="left",
                maintain_order="left",
            )
            .with_columns(
                col("evidence").fill_null([]),
                in_set=col("question").is_first_distinct(),
                operator=pl.lit("classifier"),
            )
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
