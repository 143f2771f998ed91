"""The Hypergraph Transformer and its comparison models: hyperedges in, one of the training answers out."""

from dataclasses import asdict
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from torch import Tensor

from hyperqa.models import comparisons
from hyperqa.models.batching import Examples, Ragged
from hyperqa.models.classifier import HypergraphConfig, HypergraphExamples, HypergraphShape
from hyperqa.models.ht import HypergraphTransformer
from hyperqa.models.training import Network, Schedule, epochs_for, infer
from hyperqa.tasks.answerers.family import ALTERNATIVES, Asked, attention_map, rows_of
from hyperqa.tasks.answerers.supervised import Supervised
from hyperqa.tasks.graph.direction import needs_inverse
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.graph.walks import list_walks, within_budget
from hyperqa.tasks.language.text import UNIT
from hyperqa.tasks.language.vectors import Vectors
from hyperqa.tasks.linking.links import PICTURED

NETWORKS = {
    "transformer": HypergraphTransformer,
    "gcn": comparisons.Gcn,
    "ggnn": comparisons.Ggnn,
    "memory": comparisons.MemoryNetwork,
    "bilinear": comparisons.Bilinear,
    "blstm": comparisons.Blstm,
}
TRIGRAM = 3
MAPPED_FACTS = 6
DEPTH_FOR_CHOICES = 200  # of the best answers, among which a question's choices are looked for
col = pl.col


def _units(text: str, starts: list[int], ends: list[int]) -> list[str]:
    """Words, with each linked name as one."""
    units = []
    position = 0
    for start, end in sorted(set(zip(starts, ends, strict=True))):
        if start >= position:
            units += [*UNIT.findall(text[position:start].lower()), text[start:end]]
            position = end
    return units + UNIT.findall(text[position:].lower())


def question_hyperedges(asked: Asked, limit: int) -> pl.DataFrame:
    """(question, node0, node1, node2): the question's trigrams, padded with empty nodes where it is shorter."""
    spans = asked.links.drop_nulls("start").group_by("question").agg("start", "end")
    questions = asked.questions.join(spans, on="question", how="left", maintain_order="left")
    units = [
        _units(text, starts or [], ends or [])[: limit + TRIGRAM - 1]
        for text, starts, ends in questions["text", "start", "end"].iter_rows()
    ]
    units = [words + [""] * (TRIGRAM - len(words)) for words in units]
    words = pl.DataFrame(
        {
            "question": np.repeat(questions["question"].to_numpy(), list(map(len, units))),
            "node0": [word for words in units for word in words],
        }
    )
    trigrams = words.with_columns(node1=col("node0").shift(-1), node2=col("node0").shift(-2))
    return trigrams.filter(col("question") == col("question").shift(-2))


def knowledge_hyperedges(knowledge: Knowledge, asked: Asked, hops: int, inverse: bool, limit: int) -> pl.DataFrame:
    """(question, node0, ...): up to `limit` places in the photo, then walks, shortest first and each link in turn."""
    graph = knowledge.graph
    names = knowledge["entities"]["name"]
    links = asked.links.with_columns(name=names.gather(asked.links["entity"]))
    routes = knowledge.routes(links["entity"].unique().to_numpy(), hops, inverse=inverse)
    walks = list_walks(graph, within_budget(graph, routes, limit))
    labels = pl.Series([None, *map(graph.label, range(1, graph.base))], dtype=pl.String)
    nodes = {"node0": names.gather(walks["seed"])}
    for hop in range(1, hops + 1):
        nodes[f"node{2 * hop - 1}"] = labels.gather(walks["path"] // graph.base ** (hop - 1) % graph.base)
        nodes[f"node{2 * hop}"] = names.gather(walks.get_column(f"node{hop}", default=walks["seed"].clear(len(walks))))
    walks = walks.select("hops", entity="seed", turn=pl.int_range(pl.len()).over("seed", "hops"), **nodes)
    places = (
        links.filter(col("source").is_in(PICTURED))
        .drop_nulls("position")
        .select(
            "question",
            hops=0,
            turn=col("position"),
            node0="name",
            node1=pl.lit("place from left"),
            node2=pl.format("{} of {}", "position", "out_of"),
        )
    )
    own_walks = links.select("question", "entity").unique().join(walks, on="entity")
    edges = pl.concat([places, own_walks], how="diagonal_relaxed")
    bare = links.join(edges, on="question", how="anti").select("question", node0="name")
    edges = pl.concat([edges, bare], how="diagonal").sort("question", "hops", "turn", "entity", "node0")
    edges = edges.filter(pl.int_range(pl.len()).over("question") < limit)
    return edges.select("question", col(list(nodes)).fill_null(""))


def _node_texts(*sides: pl.DataFrame) -> pl.Series:
    return pl.concat([column.unique() for side in sides for column in side.drop("question")]).unique().sort()


def _as_words(edges: pl.DataFrame, limit: int, *, trigrams: bool) -> pl.DataFrame:
    """One node a row, in reading order. Trigrams overlap, so each but a question's last gives only its first word."""
    nodes = pl.concat_list(pl.exclude("question"))
    if trigrams:
        nodes = pl.when(col("question").is_last_distinct()).then(nodes).otherwise(nodes.list.head(1))
    words = (
        edges.select("question", node0=nodes)
        .explode("node0")
        .filter((col("node0") != "") | col("question").is_first_distinct())
    )
    return words.filter(pl.int_range(pl.len()).over("question") < limit)


def _spelt(side: pl.DataFrame) -> pl.Series:
    return side.select(pl.concat_list(pl.exclude("question")).list.filter(pl.element() != "")).to_series()


def _top_answers(questions: NDArray, scores: Tensor, answers: pl.Series, depth: int) -> pl.DataFrame:
    top = scores.topk(min(depth, len(answers)))
    return pl.DataFrame(
        {
            "question": np.repeat(questions, top.indices.shape[1]).astype(np.int32),
            "answer": answers.gather(top.indices.flatten().cpu().numpy()),
            "probability": top.values.exp().flatten().double().cpu().numpy(),
        }
    )


class _Attention:
    """Gathers, batch by batch, how much each fact was attended to, and each question's map of its main facts."""

    def __init__(self, examples: HypergraphExamples, sides: list[pl.DataFrame]) -> None:
        self._rows = examples.sides.values()
        self._words, self._facts = (_spelt(side).list.join(" ").to_list() for side in sides)
        self.on_facts = np.zeros(len(self._facts))
        self.maps: dict[int, str] = {}

    def add(self, questions: NDArray, attention: NDArray) -> None:
        for question, padded in zip(questions.tolist(), attention, strict=True):
            words, facts = (rows.span(question) for rows in self._rows)
            weights = padded[: words.stop - words.start, : facts.stop - facts.start].T  # [facts, words]
            self.on_facts[facts] = weights.sum(1)
            shown = np.argsort(-self.on_facts[facts], kind="stable")[:MAPPED_FACTS]
            labels = [self._facts[facts.start + row] for row in shown]
            self.maps[question] = attention_map(labels, self._words[words], weights[shown])


class HypergraphFamily(Supervised):
    def __init__(self, config: dict[str, Any], vocabulary: dict[str, Any], vectors: Vectors) -> None:
        super().__init__(config, vocabulary, vectors)
        self._tuned = {node: row for row, node in enumerate(vocabulary.get("nodes", []), 1)}

    @classmethod
    def learn(cls, config: dict[str, Any], knowledge: Knowledge, train: Asked, hops: int, vectors: Vectors) -> Self:
        answers = train.questions["answers"].explode().unique().sort().to_list()
        inverse = needs_inverse(knowledge, train.questions, train.links, hops)
        config = asdict(HypergraphConfig(**config))
        vocabulary = {"hops": hops, "inverse": inverse, "answers": answers}
        seen: set[str] = set()
        if config["tune_vectors"]:
            sides = cls(config, vocabulary, vectors)._sides(knowledge, train)
            seen = {*_node_texts(*sides), *answers}
        return cls(config, vocabulary | {"nodes": sorted(seen - {""})}, vectors)

    def schedule(self, examples: int) -> Schedule:
        epochs = epochs_for(examples, passes=60_000, least=3, most=40)
        if self.config["network"] == "transformer":
            return Schedule(epochs, batch_size=64, learning_rate=5e-4, weight_decay=0.01, half_precision=True)
        return Schedule(epochs, batch_size=64, learning_rate=2e-3, weight_decay=0.01)

    def network(self) -> Network:
        known = self.vocabulary
        config = self.config
        arity = {
            "question": 1 if config["question_unit"] == "word" else TRIGRAM,
            "knowledge": 1 if config["knowledge_unit"] == "word" else 2 * known["hops"] + 1,
        }
        shape = HypergraphShape(self.vectors.dimension, arity, len(known["nodes"]), len(known["answers"]))
        return NETWORKS[config["network"]](HypergraphConfig(**config), shape)

    def _hyperedges(self, knowledge: Knowledge, asked: Asked) -> tuple[pl.DataFrame, pl.DataFrame]:
        walked = (self.vocabulary["hops"], self.vocabulary["inverse"], self.config["max_knowledge"])
        return question_hyperedges(asked, self.config["max_question"]), knowledge_hyperedges(knowledge, asked, *walked)

    def _units(self, hyperedges: tuple[pl.DataFrame, pl.DataFrame]) -> list[pl.DataFrame]:
        question, facts = hyperedges
        if self.config["question_unit"] == "word":
            question = _as_words(question, self.config["max_words"], trigrams=True)
        if self.config["knowledge_unit"] == "word":
            facts = _as_words(facts, self.config["max_words"], trigrams=False)
        return [question, facts]

    def _sides(self, knowledge: Knowledge, asked: Asked) -> list[pl.DataFrame]:
        return self._units(self._hyperedges(knowledge, asked))

    def _encode(self, asked: Asked, sides: list[pl.DataFrame], answers: pl.Series) -> HypergraphExamples:
        offered = answers if self.config["head"] == "similarity" else answers.clear()
        texts = pl.concat([pl.Series([""]), _node_texts(*sides), offered]).unique().sort()
        coding = pl.Enum(texts)

        def coded(side: pl.DataFrame) -> Ragged:
            nodes = side.drop("question").select(pl.all().cast(coding).to_physical())
            return rows_of(side, len(asked), nodes=nodes.to_numpy(order="c"))

        question, facts = map(coded, sides)
        gold = asked.questions.select("question", answer="answers").explode("answer")
        gold = gold.with_columns(col("answer").cast(pl.Enum(answers), strict=False).to_physical()).drop_nulls()
        shared = {
            "node_vectors": self.vectors.embed(texts.to_list()),
            "node_tuning": np.array([self._tuned.get(text, 0) for text in texts.to_list()]),
            "answer_nodes": offered.cast(coding).to_physical().to_numpy(),
        }
        right = rows_of(gold, len(asked), answer=gold["answer"].to_numpy())
        return HypergraphExamples(question, facts, right, shared, as_graphs=self.config["network"] in ("gcn", "ggnn"))

    def examples(self, knowledge: Knowledge, asked: Asked, *, training: bool) -> Examples:
        return self._encode(
            asked, self._sides(knowledge, asked), pl.Series(self.vocabulary["answers"], dtype=pl.String)
        )

    def ranked(self, network: Network, knowledge: Knowledge, asked: Asked) -> pl.DataFrame:
        answers = pl.Series(self.vocabulary["answers"], dtype=pl.String)
        if self.config["head"] == "similarity":  # this head can name an entity that was never a training answer
            answers = pl.concat([answers, knowledge["entities"]["name"]]).unique(maintain_order=True)
        hyperedges = self._hyperedges(knowledge, asked)
        sides = self._units(hyperedges)
        examples = self._encode(asked, sides, answers)
        depth = DEPTH_FOR_CHOICES if (asked.questions["choices"].list.len() > 0).any() else ALTERNATIVES
        attention = _Attention(examples, sides)
        tops = []
        for chosen, output in infer(network, examples, half=self.schedule(1).half_precision):
            tops.append(_top_answers(chosen, output["scores"], answers, depth))
            if "attention" in output:
                attention.add(chosen, output["attention"].float().cpu().numpy())
        best = pl.concat(tops)
        best = best.filter(asked.among_choices(best["question"].to_numpy(), best["answer"]))
        best = best.filter(pl.int_range(pl.len()).over("question") < ALTERNATIVES)

        # These models do not point, so their evidence is the most attended walk that ends in their answer.
        walks = hyperedges[1].select("question", chain=_spelt(hyperedges[1]))
        if self.config["knowledge_unit"] == "hyperedge":
            walks = walks[np.argsort(-attention.on_facts, kind="stable")]
        evidence = walks.group_by("question", answer=col("chain").list.last()).agg(evidence=col("chain").head(1))
        best = best.join(evidence, on=["question", "answer"], how="left", maintain_order="left")
        return best.sort("question", maintain_order=True).with_columns(
            col("evidence").fill_null([]),
            in_set=col("question").is_first_distinct(),
            operator=pl.lit("classifier"),
            attention=col("question").replace_strict(attention.maps, default=None, return_dtype=pl.String),
        )
