"""The default model, from tables to ranked answers."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
import pyarrow as pa

from hyperqa.models.batching import Examples
from hyperqa.models.pointer import Pointer, PointerConfig
from hyperqa.models.pointer_inputs import PointerShape
from hyperqa.models.training import Network, Schedule, infer
from hyperqa.tasks.family import ALTERNATIVES, ANSWERS, Asked, Family
from hyperqa.tasks.knowledge import Knowledge
from hyperqa.tasks.linking import link_questions
from hyperqa.tasks.pointing.encoding import OPERATOR_CODES, Encoder, Vocabulary, result_number
from hyperqa.tasks.pointing.evidence import Evidence, attention_maps
from hyperqa.tasks.pointing.features import LINK_FEATURES, LINK_TAGS, TAIL_FEATURES
from hyperqa.tasks.pointing.offer import Chunk, Offer, walk_budget
from hyperqa.tasks.pointing.operators import OPERATORS, operator_in
from hyperqa.tasks.pointing.overlay import with_scenes
from hyperqa.tasks.pointing.scenes import precedents
from hyperqa.tasks.pointing.wording import OUTCOME_TAGS, Wording
from hyperqa.tasks.survey import needs_inverse
from hyperqa.tasks.vectors import Vectors
from hyperqa.tasks.walks import shards
from hyperqa.warehouse.schemas import conform

MAX_THRESHOLDS = 1024
_UNLIKELY = 1e-4  # a candidate or wording below this adds nothing to an answer
_HARMLESS_REGRET = 5.0
MAX_KNOWN_PATHS = 300
_WORTH_OPENING = 0.05
_SEARCH_LIMITS = (1000, 20_000, 400_000)  # walks in a hub's route that training opens to look for its answers
col = pl.col


def _partly_relinked(knowledge: Knowledge, asked: Asked) -> Asked:
    """Where a source gives the links, half its questions are linked by name instead, false matches and all, as in
    `ask`.
    """
    given = asked.links.filter(col("source") == "given", col("start").is_not_null(), col("question") % 2 == 0)
    if given.is_empty():
        return asked
    questions = asked.questions.join(given, on="question", how="semi").with_columns(col("entities").list.head(0))
    found = link_questions(knowledge, questions, conform("places"), conform("scene_objects"))
    lost = given.join(found, on=["question", "entity"], how="anti")
    kept = asked.links.join(
        given.join(lost, on="question", how="anti"), on=["question", "entity", "source"], how="anti"
    )
    links = pl.concat([found.join(lost, on="question", how="anti"), kept])
    return Asked(asked.questions, links.sort("question", "start", nulls_last=True, maintain_order=True))


def _presence() -> pl.Expr:
    """The chance that what was asked for is there at all. A softmax is sure of the best of any lot, but when a fact
    is missing, the path that the question spells out scores far above the one that had to be taken.

    "None" and "no" are what a missing fact should give, so they are not doubted.
    """
    nothing = (operator_in(("member", "linked")) & (col("mask") == 0)) | (
        operator_in(("measure",)) & (col("path") == 0)
    )
    return pl.when(nothing).then(1).otherwise(1 / (1 + (col("regret") - _HARMLESS_REGRET).clip(-50, 50).exp()))


class PointerFamily(Family):
    @classmethod
    def answerable(cls, knowledge: Knowledge, asked: Asked) -> pl.Expr:
        pictured = col("image").is_in(knowledge["scene_relations"]["image"].implode())
        return super().answerable(knowledge, asked) | pictured.fill_null(False)

    @classmethod
    def learn(cls, config: dict[str, Any], knowledge: Knowledge, train: Asked, hops: int, vectors: Vectors) -> Self:
        inverse = needs_inverse(knowledge, train.questions, train.links, hops)
        knowledge, train = with_scenes(knowledge, train)
        budget = walk_budget(knowledge, train, hops, inverse)
        offer = Offer(knowledge, train, hops, inverse, budget)
        gold = knowledge.gold(train.questions)
        pairs = gold.join(offer.links.select("question", "seed"), on="question")
        hit = pairs.join(offer.reach, left_on=["seed", "entity"], right_on=["seed", "tail"], how="semi")
        # An entity may lie behind a hub, where no listed route shows it.
        hubs = pairs.drop_nulls("entity").join(offer.routes.filter(~col("listed")), on="seed", how="semi")
        reached = pl.concat([hit, hubs]).select("question", "answer", reached=True).unique()
        answers = gold.select("question", "answer").unique().join(reached, on=["question", "answer"], how="left")
        wording = Wording.learn(answers.with_columns(col("reached").fill_null(False)))
        graph = knowledge.graph
        steps = sorted({graph.label(step) for path in offer.routes["path"].unique() for step in graph.steps_of(path)})
        common = (
            offer.routes["path"].value_counts().sort("count", "path", descending=True)["path"].head(MAX_KNOWN_PATHS)
        )
        paths = [graph.labels(path) for path in common]
        vocabulary = Vocabulary(
            hops, inverse, budget, steps, paths, *offer.thresholds(MAX_THRESHOLDS), wording, precedents(offer)
        )
        return cls(asdict(PointerConfig(**config)), asdict(vocabulary), vectors)

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return replace(Vocabulary(**self.vocabulary), wording=Wording(**self.vocabulary["wording"]))

    def schedule(self, examples: int) -> Schedule:
        epochs = int(np.clip(round(25_000 / examples), 4, 25))
        return Schedule(epochs, 32 if examples < 30_000 else 128, 1e-3, weight_decay=0.01, pool=1)

    def network(self) -> Network:
        known = self._vocabulary
        shape = PointerShape(
            dimension=self.vectors.dimension,
            hops=known.hops,
            steps=len(known.steps),
            families=len(OPERATORS),
            operators=OPERATOR_CODES,
            link_tags=LINK_TAGS,
            link_features=LINK_FEATURES,
            tail_features=TAIL_FEATURES,
            outcome_tags=OUTCOME_TAGS,
            outputs=len(known.wording),
            thresholds=len(known.thresholds),
        )
        return Pointer(PointerConfig(**self.config), shape, known.threshold_counts)

    def _encoder(self, knowledge: Knowledge, asked: Asked) -> Encoder:
        known = self._vocabulary
        return Encoder(
            Offer(*with_scenes(knowledge, asked), known.hops, known.inverse, known.budget), known, self.vectors
        )

    def _labelled_chunks(self, encoder: Encoder) -> Iterator[Chunk]:
        """Where no listed route holds all of a question's answers, look inside its hubs, small ones first."""
        offer = encoder.offer
        for chunk in offer.chunks(self._vocabulary.wording):
            closed = offer.unlisted(chunk).join(encoder.gold.drop_nulls("tail"), on="question", how="semi")
            for limit in _SEARCH_LIMITS:
                sizes = chunk.tails.group_by("question", "candidate").len()
                answers = encoder.gold.group_by("question").agg(col("wanted").first())
                explained = (
                    encoder.recall(chunk.tails).join(sizes, on=["question", "candidate"]).join(answers, on="question")
                )
                explained = explained.filter(
                    col("recall") > 0.9, (col("len") <= 2 * col("wanted") + 1) | (limit > _SEARCH_LIMITS[0])
                )
                closed = closed.join(explained, on="question", how="anti")
                tried, closed = closed.filter(col("walk_count") <= limit), closed.filter(col("walk_count") > limit)
                for part in shards(tried, "question", "walk_count", 2_000_000):
                    found = encoder.recall(
                        Chunk(chunk.candidates, chunk.tails.clear()).with_opened(offer.knowledge, part).tails
                    )
                    best = part.join(found, on=["question", "candidate"]).sort(
                        "recall", "walk_count", "candidate", descending=[True, False, False]
                    )
                    chunk = chunk.with_opened(offer.knowledge, best.group_by("question").head(2))
            # The loss looks inside a set only if it holds an answer, or if its entities lift its score.
            useful = pl.concat([encoder.recall(chunk.tails).drop("recall"), encoder.lifted(chunk.candidates)])
            yield Chunk(
                chunk.candidates,
                chunk.tails.join(useful, on=["question", "candidate"], how="semi", maintain_order="left"),
            )

    def examples(self, knowledge: Knowledge, asked: Asked, *, training: bool) -> Examples:
        encoder = self._encoder(knowledge, _partly_relinked(knowledge, asked) if training else asked)
        return encoder.encode(self._labelled_chunks(encoder))

    def _scored(
        self, network: Network, encoder: Encoder, chunk: Chunk
    ) -> tuple[Chunk, pl.DataFrame, dict[int, np.ndarray]]:
        """The chunk with `chance` and `share`; likely candidates with their `output`; each leader's attention, by
        row.
        """
        examples = encoder.encode_for_answering(chunk)
        chance, regret, member = (
            np.zeros(len(chunk.candidates)),
            np.zeros(len(chunk.candidates)),
            np.zeros(len(chunk.tails)),
        )
        worded, attention = [], dict[int, np.ndarray]()
        for chosen, tensors in infer(network, examples):
            output = {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
            (rows, owner, _), (tails, _, _) = (examples.tables[table].locate(chosen) for table in ("candidate", "tail"))
            chance[rows], member[tails] = output["candidates"], output["members"]
            regret[rows] = output["regret"]
            likely = np.flatnonzero(chance[rows] > _UNLIKELY)
            wordings = output["wordings"][output["candidate_wording"][likely]]
            row, column = np.nonzero(wordings * chance[rows[likely], None] > _UNLIKELY)
            worded.append(
                pl.DataFrame({"row": rows[likely[row]], "output": column, "share": wordings[row, column].astype(float)})
            )
            ordered = likely[np.lexsort((-chance[rows[likely]], owner[likely]))]
            leaders = ordered[np.diff(owner[ordered], prepend=-1) > 0]
            attention |= dict(
                zip(rows[leaders].tolist(), output["attention"][output["candidate_reading"][leaders]], strict=True)
            )
        candidates, found = chunk.candidates.with_columns(chance=chance, regret=regret), pl.concat(worded)
        return (
            Chunk(candidates, chunk.tails.with_columns(share=member)),
            candidates[found["row"]].hstack(found.drop("row")),
            attention,
        )

    def _options(self, offer: Offer, chunk: Chunk, worded: pl.DataFrame) -> pl.DataFrame:
        """One row per way to arrive at an answer."""
        wording, name_of = self._vocabulary.wording, offer.knowledge.name_of
        likely = chunk.candidates.filter(col("chance") > _UNLIKELY)
        entities = likely.join(chunk.tails.drop("seed", "path"), on=["question", "candidate"])
        people = worded.filter(output=0).join(
            offer.members.select("question", "group", "bit", person="seed"), on=["question", "group"]
        )
        people = people.filter(col("mask") & col("bit") > 0)
        words = worded.filter(col("output") > 0)
        texts = [wording.text(*row) for row in words.select("output", result=result_number()).iter_rows()]
        parts = [
            entities.with_columns(answer=name_of(entities["tail"])),
            people.with_columns(answer=name_of(people["person"])),
            words.with_columns(answer=pl.Series(texts, dtype=pl.String)),
        ]
        return pl.concat(parts, how="diagonal").with_columns(weight=col("chance") * col("share"))

    def answer(self, network: Network, knowledge: Knowledge, asked: Asked) -> pl.DataFrame:
        encoder = self._encoder(knowledge, asked)
        offer = encoder.offer
        (chunk,) = offer.chunks(self._vocabulary.wording)
        scored, worded, attention = self._scored(network, encoder, chunk)
        if not offer.routes["listed"].all() and len(
            wanted := offer.unlisted(scored).filter(col("chance") > _WORTH_OPENING)
        ):
            scored, worded, attention = self._scored(network, encoder, chunk.with_opened(offer.knowledge, wanted))

        options = asked.among_choices(self._options(offer, scored, worded)).sort(
            "weight", "candidate", "answer", descending=[True, False, False]
        )
        # Namesakes in one set are one answer, and must not count twice.
        options = options.unique(["question", "candidate", "answer"], keep="first", maintain_order=True)
        best = options.with_columns(probability=col("weight").sum().over("question", "answer").clip(0, 1))
        best = best.with_columns(col("probability") * _presence().first().over("question"))
        best = best.sort("question", "probability", descending=[False, True], maintain_order=True)
        leader = best.group_by("question").agg(col("candidate").first())
        together = options.join(leader, on=["question", "candidate"]).filter(col("share") > 0.5)
        best = (
            best.unique(["question", "answer"], keep="first", maintain_order=True)
            .join(
                together.select("question", "answer", in_set=True),
                on=["question", "answer"],
                how="left",
                maintain_order="left",
            )
            .with_columns(rank=pl.int_range(pl.len()).over("question"))
            .with_columns(in_set=col("in_set").is_not_null() | (col("rank") == 0))
            .filter(col("in_set") | (col("rank") < ALTERNATIVES))
        )
        operator, evidence = Evidence(offer, best).explain()
        explained = pa.array(evidence, pa.large_list(pa.large_list(pa.large_string())))
        maps = attention_maps(offer, scored.candidates[list(attention)], list(attention.values()))
        best = best.with_columns(
            attention=pl.when(rank=0).then(col("question").replace_strict(maps, default=None, return_dtype=pl.String))
        )
        return best.with_columns(operator=pl.Series(operator, dtype=pl.String), evidence=pl.Series(explained)).select(
            *ANSWERS
        )
