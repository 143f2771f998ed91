"""From an offer's frames to the default model's arrays."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from hyperqa.models.batching import Arrays, Rows, distinct
from hyperqa.models.pointer_inputs import PointerExamples
from hyperqa.tasks.family import rows_of
from hyperqa.tasks.pointing.features import Features
from hyperqa.tasks.pointing.offer import Chunk, Offer
from hyperqa.tasks.pointing.operators import MEASURES, NUMBERS, OPERATORS, SCOPES, SETS, SUBSETS, TRUTHS, operator_in
from hyperqa.tasks.pointing.scenes import Precedent, SceneMatcher
from hyperqa.tasks.pointing.wording import KINDS, Wording
from hyperqa.tasks.text import local_name
from hyperqa.tasks.vectors import Vectors

OPERATOR_CODES = len(OPERATORS) * len(MEASURES) * len(SCOPES)
col = pl.col


@dataclass(frozen=True)
class Vocabulary:
    """What the training part fixed."""

    hops: int
    inverse: bool
    budget: int
    steps: list[str]
    paths: list[list[str]]  # the commonest ones
    thresholds: list[float]
    threshold_counts: list[int]
    wording: Wording
    precedents: list[Precedent]


def _kind() -> pl.Expr:
    kinds = {"entities": SETS, "number": NUMBERS, "subset": SUBSETS, "truth": TRUTHS, "prior": ("prior",)}
    return col("operator").replace_strict(
        {OPERATORS.index(name): KINDS.index(kind) for kind in kinds for name in kinds[kind]}
    )


def result_number() -> pl.Expr:
    return (
        pl.when(operator_in(SUBSETS)).then(col("mask").bitwise_count_ones()).when(operator_in(NUMBERS)).then("number")
    )


class Encoder:
    def __init__(self, offer: Offer, vocabulary: Vocabulary, vectors: Vectors) -> None:
        self.offer, self.vocabulary, self.vectors = offer, vocabulary, vectors
        self.features = Features(offer, SceneMatcher(offer, vectors, vocabulary.precedents))
        gold = offer.knowledge.gold(offer.asked.questions)
        self.gold = gold.with_columns(wanted=col("answer").n_unique().over("question")).rename({"entity": "tail"})
        self._targets = vocabulary.wording.targets(gold)
        graph = offer.knowledge.graph
        steps = {graph.label(step): step for step in range(1, graph.base)}
        self._known = [
            sum(steps[label] * graph.base**hop for hop, label in enumerate(path))
            for path in vocabulary.paths
            if steps.keys() >= set(path)
        ]
        self._paths = np.union1d(offer.routes["path"].unique().to_numpy(), [*range(graph.base), *self._known])
        self._is_lifted = col("listed") & col("question").is_in(self.features.matcher.questions["question"].implode())
        self._outcomes: dict[tuple[int, int, int], int] = {}

    def recall(self, tails: pl.DataFrame) -> pl.DataFrame:
        """The share of its question's answers that each candidate holds, where it holds any."""
        hits = tails.join(self.gold, on=["question", "tail"]).group_by("question", "candidate")
        return hits.agg(recall=col("answer").n_unique() / col("wanted").first())

    def lifted(self, candidates: pl.DataFrame) -> pl.DataFrame:
        return candidates.filter(self._is_lifted).select("question", "candidate")

    def _tails(self, chunk: Chunk) -> Arrays:
        gold = self.gold.select("question", "tail", gold=True).unique()
        tails = chunk.tails.join(gold, on=["question", "tail"], how="left", maintain_order="left")
        return {
            "question": tails["question"].to_numpy(),
            "candidate": tails["candidate"].to_numpy(),
            "entity": tails["tail"].to_numpy(),
            "gold": tails["gold"].is_not_null().to_numpy(),
            "features": self.features.of_tails(tails),
        }

    def _candidates(self, chunk: Chunk) -> Arrays:
        right_members = self.offer.members.join(self.gold, left_on=["question", "seed"], right_on=["question", "tail"])
        gold_masks = right_members.group_by("question", "group").agg(gold_mask=col("bit").unique().sum())
        kind, subset, number = _kind(), operator_in(SUBSETS), result_number()
        rows = (
            chunk.candidates.lazy()
            .join(self.recall(chunk.tails).lazy(), on=["question", "candidate"], how="left", maintain_order="left")
            .join(self._targets.lazy(), on="question", how="left", maintain_order="left")
            .join(gold_masks.lazy(), on=["question", "group"], how="left", maintain_order="left")
            .select(
                "question", "view", "link", "other", "path", "path2", "low", "high",
                operator=(col("operator").cast(pl.Int16) * len(MEASURES) + col("measure")) * len(SCOPES) + col("scope"),
                lifted=self._is_lifted,
                family="operator",
                suspect=operator_in(("linked", "prior")) | (col("named") & (col("path") == 0)).fill_null(False),
                cue=operator_in(("member",)).cast(pl.Int8) * (1 + (col("mask") > 0).cast(pl.Int8)),
                recall=(col("recall") ** 2).fill_null(1).cast(pl.Float32),
                number_hit=((number - col("gold_number")).abs() < 1e-6).fill_null(False),
                names_hit=(subset & (col("mask") == col("gold_mask"))).fill_null(False),
                outcome=(
                    pl.when(operator_in(NUMBERS)).then(number == 1).otherwise("mask").cast(pl.Int64) * 64
                    + pl.when(subset).then("size").otherwise(0)
                ) * 8 + kind,
            )
            .collect()
        )  # fmt: skip
        codes = rows["outcome"].unique().sort()
        outcomes = [
            self._outcomes.setdefault((code % 8, code // 8 % 64, code // 512), len(self._outcomes)) for code in codes
        ]
        thresholds = np.array(self.vocabulary.thresholds)
        arrays = {name: column.to_numpy() for name, column in rows.to_dict().items()}
        # Threshold number i lies just below thresholds[i]. A cut that none lies in takes the nearest.
        low = np.searchsorted(thresholds, np.nan_to_num(arrays["low"], nan=-np.inf), side="right")
        high = np.searchsorted(thresholds, np.nan_to_num(arrays["high"], nan=np.inf), side="right")
        high = np.where(np.isnan(arrays["high"]), len(thresholds) + 1, np.maximum(high, low + 1))
        return arrays | {
            "low": low.astype(np.int16),
            "high": high.astype(np.int16),
            "outcome": np.array(outcomes, np.int32)[np.searchsorted(codes.to_numpy(), arrays["outcome"])],
            **{name: np.searchsorted(self._paths, arrays[name]).astype(np.int32) for name in ("path", "path2")},
        }

    def _steps(self) -> Arrays:
        graph = self.offer.knowledge.graph
        names = self.vectors.embed([name for relation in graph.relations for name in (local_name(relation), relation)])
        names = np.repeat(names.reshape(-1, 2, self.vectors.dimension), 2, axis=0)
        known = {label: number for number, label in enumerate(self.vocabulary.steps, 1)}
        return {
            "step_vectors": np.concatenate([np.zeros((1, 2, self.vectors.dimension), np.float32), names]),
            "step_known": np.array([0, *(known.get(graph.label(step), 0) for step in range(1, graph.base))]),
        }

    def encode_for_answering(self, chunk: Chunk) -> PointerExamples:
        examples = self.encode([chunk])
        examples.known_paths = np.searchsorted(self._paths, [0, *self._known])
        return examples

    def encode(self, chunks: Iterable[Chunk]) -> PointerExamples:
        offer, count = self.offer, len(self.offer.asked)
        parts = [(self._candidates(chunk), self._tails(chunk)) for chunk in chunks]
        tables = {}
        for place, table in enumerate(("candidate", "tail")):
            columns = {
                name: np.concatenate([part[place].pop(name) for part in parts]) for name in list(parts[0][place])
            }
            tables[table] = Rows(np.bincount(columns.pop("question"), minlength=count), columns)
        seeds = offer.links["seed"].to_numpy()
        entities, numbers = distinct(np.r_[seeds, tables["tail"].columns["entity"]])
        tables["tail"].columns["entity"] = numbers[len(seeds) :].astype(np.int32)

        views = offer.phrasings.views
        link_views = offer.links.join(offer.groups, on=["question", "group"], maintain_order="left")["view"]
        tables["view"] = rows_of(views, count, phrasing=views["phrasing"].to_numpy())
        tables["link"] = rows_of(
            offer.links,
            count,
            view=link_views.to_numpy(),
            entity=numbers[: len(seeds)],
            loose=~offer.links["exact"].to_numpy(),
            **self.features.of_links(),
        )

        targets = offer.asked.questions.select("question").join(
            self._targets, on="question", how="left", maintain_order="left"
        )
        wording, base = self.vocabulary.wording, offer.knowledge.graph.base
        tags, outputs = wording.describe(list(self._outcomes))
        shared = {
            "word_vectors": self.vectors.embed(offer.phrasings.words),
            "entity_vectors": self.vectors.embed(offer.knowledge.name_of(pl.Series(entities)).to_list()),
            "outcome_tags": tags,
            "outcome_outputs": outputs,
            **self._steps(),
        }
        return PointerExamples(
            offer.phrasings.rows,
            self._paths[:, None] // base ** np.arange(self.vocabulary.hops) % base,
            tables,
            {name: targets[name].fill_null(len(wording)).to_numpy() for name in ("word", "format")},
            shared,
        )
