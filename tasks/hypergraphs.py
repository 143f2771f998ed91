"""The published model, from tables to ranked answers: hyperedges in, one of the training answers out."""

from dataclasses import asdict
from typing import Any, Self

import numpy as np
import polars as pl

from hyperqa.models.batching import Examples
from hyperqa.models.ht import HypergraphConfig, HypergraphExamples, HypergraphTransformer
from hyperqa.models.training import Network, Schedule, infer
from hyperqa.tasks.family import ALTERNATIVES, ANSWERS, Asked, Family, rows_of
from hyperqa.tasks.knowledge import Knowledge
from hyperqa.tasks.linking import PICTURED
from hyperqa.tasks.survey import needs_inverse
from hyperqa.tasks.text import UNIT
from hyperqa.tasks.vectors import Vectors
from hyperqa.tasks.walks import list_walks, within_budget

col = pl.col


def _units(text: str, starts: list[int], ends: list[int]) -> list[str]:
    """Words, with each linked name as one."""
    units, position = [], 0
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
        _units(text, starts or [], ends or [])[: limit + 2]
        for text, starts, ends in questions["text", "start", "end"].iter_rows()
    ]
    units = [words + [""] * (3 - len(words)) for words in units]
    words = pl.DataFrame(
        {
            "question": np.repeat(questions["question"].to_numpy(), list(map(len, units))),
            "node0": [word for words in units for word in words],
        }
    )
    return words.with_columns(node1=col("node0").shift(-1), node2=col("node0").shift(-2)).filter(
        col("question") == col("question").shift(-2)
    )


def knowledge_hyperedges(knowledge: Knowledge, asked: Asked, hops: int, inverse: bool, limit: int) -> pl.DataFrame:
    """(question, node0, ...): places in the photo, then walks, shortest first and each link in turn, up to the limit."""
    graph, names = knowledge.graph, knowledge["entities"]["name"]
    links = asked.links.with_columns(name=names.gather(asked.links["entity"]))
    walks = list_walks(
        graph, within_budget(graph, knowledge.routes(links["entity"].unique().to_numpy(), hops, inverse=inverse), limit)
    )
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
    edges = pl.concat(
        [places, links.select("question", "entity").unique().join(walks, on="entity")], how="diagonal_relaxed"
    )
    bare = links.join(edges, on="question", how="anti").select("question", node0="name")
    edges = pl.concat([edges, bare], how="diagonal").sort("question", "hops", "turn", "entity", "node0")
    return edges.filter(pl.int_range(pl.len()).over("question") < limit).select(
        "question", col(list(nodes)).fill_null("")
    )


def _node_texts(*sides: pl.DataFrame) -> pl.Series:
    return pl.concat([column.unique() for side in sides for column in side.drop("question")]).unique().sort()


class HypergraphFamily(Family):
    @classmethod
    def learn(cls, config: dict[str, Any], knowledge: Knowledge, train: Asked, hops: int, vectors: Vectors) -> Self:
        answers = train.questions["answers"].explode().unique().sort().to_list()
        vocabulary = {
            "hops": hops,
            "inverse": needs_inverse(knowledge, train.questions, train.links, hops),
            "answers": answers,
        }
        family = cls(asdict(HypergraphConfig(**config)), vocabulary, vectors)
        seen = {*_node_texts(*family._sides(knowledge, train)), *answers} if family.config["tune_vectors"] else set()
        vocabulary["nodes"] = sorted(seen - {""})
        return family

    def schedule(self, examples: int) -> Schedule:
        return Schedule(int(np.clip(round(60_000 / examples), 3, 40)), 64, 5e-4, weight_decay=0.01, half_precision=True)

    def network(self) -> Network:
        known = self.vocabulary
        sizes = (2 * known["hops"] + 1, len(known["nodes"]), len(known["answers"]))
        return HypergraphTransformer(HypergraphConfig(**self.config), self.vectors.dimension, *sizes)

    def _sides(self, knowledge: Knowledge, asked: Asked) -> tuple[pl.DataFrame, pl.DataFrame]:
        walked = (self.vocabulary["hops"], self.vocabulary["inverse"], self.config["max_knowledge"])
        return question_hyperedges(asked, self.config["max_question"]), knowledge_hyperedges(knowledge, asked, *walked)

    def _encode(self, asked: Asked, sides: tuple[pl.DataFrame, pl.DataFrame]) -> HypergraphExamples:
        answers = pl.Series(self.vocabulary["answers"], dtype=pl.String)
        texts = (
            pl.concat([_node_texts(*sides), answers if self.config["head"] == "similarity" else answers.clear()])
            .unique()
            .sort()
        )
        coding, tuned = pl.Enum(texts), {node: row for row, node in enumerate(self.vocabulary["nodes"], 1)}
        question, facts = (
            rows_of(
                side,
                len(asked),
                nodes=side.drop("question").select(pl.all().cast(coding).to_physical()).to_numpy(order="c"),
            )
            for side in sides
        )
        gold = asked.questions.select("question", answer="answers").explode("answer")
        gold = gold.with_columns(col("answer").cast(pl.Enum(answers), strict=False).to_physical()).drop_nulls()
        shared = {
            "node_vectors": self.vectors.embed(texts.to_list()),
            "node_tuning": np.array([tuned.get(text, 0) for text in texts.to_list()]),
            "answer_nodes": answers.cast(coding, strict=False).to_physical().fill_null(0).to_numpy(),
        }
        return HypergraphExamples(question, facts, rows_of(gold, len(asked), answer=gold["answer"].to_numpy()), shared)

    def examples(self, knowledge: Knowledge, asked: Asked, *, training: bool) -> Examples:
        return self._encode(asked, self._sides(knowledge, asked))

    def answer(self, network: Network, knowledge: Knowledge, asked: Asked) -> pl.DataFrame:
        sides, answers = self._sides(knowledge, asked), pl.Series(self.vocabulary["answers"])
        examples = self._encode(asked, sides)
        depth = 200 if (asked.questions["choices"].list.len() > 0).any() else ALTERNATIVES
        attention, ranked = np.zeros(len(sides[1])), []
        for chosen, output in infer(network, examples):
            top = output["scores"].topk(min(depth, len(answers)))
            ranked.append(pl.DataFrame({
                "question": np.repeat(chosen, top.indices.shape[1]).astype(np.int32),
                "answer": answers.gather(top.indices.flatten().cpu().numpy()),
                "probability": top.values.exp().flatten().double().cpu().numpy(),
            }))  # fmt: skip
            if "attention" in output:
                rows, owner, place = examples.sides["knowledge"].locate(chosen)
                attention[rows] = output["attention"].cpu().numpy()[owner, place]
        # This model does not point, so its evidence is the most attended walk that ends in its answer.
        chain = pl.concat_list(pl.exclude("question")).list.filter(pl.element() != "")
        walks = (
            sides[1].select("question", chain=chain).with_columns(attention=attention, answer=col("chain").list.last())
        )
        walks = (
            walks.sort("attention", descending=True, maintain_order=True)
            .group_by("question", "answer")
            .agg(evidence=col("chain").head(1))
        )
        return (
            asked.among_choices(pl.concat(ranked))
            .filter(pl.int_range(pl.len()).over("question") < ALTERNATIVES)
            .join(walks, on=["question", "answer"], how="left", maintain_order="left")
            .sort("question", maintain_order=True)
            .with_columns(
                col("evidence").fill_null([]), in_set=col("question").is_first_distinct(), operator=pl.lit("classifier")
            )
            .select(*ANSWERS)
        )
