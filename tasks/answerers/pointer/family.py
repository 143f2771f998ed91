"""The pointer model, from tables to ranked answers."""

from dataclasses import asdict, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
import pyarrow as pa

from hyperqa.models.batching import Examples
from hyperqa.models.pointer import Pointer, PointerConfig
from hyperqa.models.pointer_inputs import PointerShape
from hyperqa.models.training import Ensemble, Network, Schedule, epochs_for
from hyperqa.tasks.answerers.family import Asked, refusing
from hyperqa.tasks.answerers.pointer.encoding import OPERATOR_CODES, Encoder, StepTables, Vocabulary
from hyperqa.tasks.answerers.pointer.evidence import Evidence
from hyperqa.tasks.answerers.pointer.features import LINK_FEATURES, LINK_TAGS, TAIL_FEATURES
from hyperqa.tasks.answerers.pointer.hubs import WORTH_OPENING, wanted_hubs
from hyperqa.tasks.answerers.pointer.labels import Labels
from hyperqa.tasks.answerers.pointer.offer import Chunk, Offer, walk_budget
from hyperqa.tasks.answerers.pointer.operators import OPERATORS
from hyperqa.tasks.answerers.pointer.outputs import OUTCOME_TAGS, Outputs
from hyperqa.tasks.answerers.pointer.overlay import with_scenes
from hyperqa.tasks.answerers.pointer.ranking import Scored, rank, score
from hyperqa.tasks.answerers.pointer.scenes import precedents
from hyperqa.tasks.answerers.pointer.sides import missing_sides
from hyperqa.tasks.answerers.supervised import Supervised
from hyperqa.tasks.graph.direction import needs_inverse
from hyperqa.tasks.graph.edges import INVERSE_MARK
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.language.vectors import Vectors
from hyperqa.tasks.linking.links import link_questions
from hyperqa.warehouse.schemas import conform

MAX_THRESHOLDS = 1024
MAX_KNOWN_PATHS = 300
_MEMBERS_FOR_CONCEPTS = 3  # detected labels leave answers in doubt, and only there does averaging pay for its time
_MANY_EXAMPLES = 30_000
_CHAINS = pa.large_list(pa.large_list(pa.large_string()))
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
    replaced = given.join(lost, on="question", how="anti")
    kept = asked.links.join(replaced, on=["question", "entity", "source"], how="anti")
    links = pl.concat([found.join(lost, on="question", how="anti"), kept])
    return Asked(asked.questions, links.sort("question", "start", nulls_last=True, maintain_order=True))


def _reached(offer: Offer) -> pl.DataFrame:
    """(question, answer, reached): whether a walk can end in it."""
    gold = offer.knowledge.gold(offer.asked.questions)
    routes = offer.reach.routes
    ends = offer.reach.ends
    pairs = gold.drop_nulls("entity").join(offer.asked.links.select("question", seed="entity"), on="question")
    listed = pl.DataFrame({"seed": routes["seed"][ends["route"]], "entity": ends["tail"]})
    # An entity may lie behind a hub, where no listed route shows it.
    hubs = pairs.filter(np.isin(pairs["seed"], routes["seed"][~routes["listed"]]))
    reached = pl.concat([pairs.join(listed, on=["seed", "entity"], how="semi"), hubs])
    answers = gold["question", "answer"].unique()
    found = reached.select("question", "answer", reached=True).unique()
    return answers.join(found, on=["question", "answer"], how="left").with_columns(col("reached").fill_null(False))


class PointerFamily(Supervised):
    _steps: StepTables | None = None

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
        outputs = Outputs.learn(_reached(offer))
        graph = knowledge.graph
        offered = pl.Series("path", offer.reach.routes["path"])
        steps = sorted({label for path in offered.unique() for label in graph.labels(path)})
        common = offered.value_counts().sort("count", "path", descending=True)["path"].head(MAX_KNOWN_PATHS)
        paths = [graph.labels(path) for path in common]
        vocabulary = Vocabulary(
            hops, inverse, budget, steps, paths, *offer.thresholds(MAX_THRESHOLDS), outputs, precedents(offer)
        )
        if (train.links["source"] == "concept").any():
            config = {"members": _MEMBERS_FOR_CONCEPTS} | config
        return cls(asdict(PointerConfig(**config)), asdict(vocabulary), vectors)

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        stored = {field.name: self.vocabulary[field.name] for field in fields(Vocabulary)}
        stored["wording"] = Outputs(**stored["wording"])
        return Vocabulary(**stored)

    def schedule(self, examples: int) -> Schedule:
        epochs = epochs_for(examples, passes=25_000, least=4, most=25)
        batch_size = 32 if examples < _MANY_EXAMPLES else 128
        return Schedule(epochs, batch_size, learning_rate=1e-3, weight_decay=0.01, pool=1)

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
        config = PointerConfig(**self.config)
        members = [Pointer(config, shape, known.threshold_counts) for _ in range(config.members)]
        return Ensemble(members, "candidates", "inclusion", "wordings", "regret") if members[1:] else members[0]

    def _encoder(self, knowledge: Knowledge, asked: Asked) -> Encoder:
        known = self._vocabulary
        offer = Offer(*with_scenes(knowledge, asked), known.hops, known.inverse, known.budget)
        steps = self._steps
        graph = offer.knowledge.graph
        if not steps or steps.relations != graph.relations:
            steps = self._steps = StepTables(offer.knowledge, known, self.vectors)
        return Encoder(offer, known, self.vectors, steps)

    def examples(self, knowledge: Knowledge, asked: Asked, *, training: bool) -> Examples:
        encoder = self._encoder(knowledge, _partly_relinked(knowledge, asked) if training else asked)
        labels = Labels(encoder.offer, self._vocabulary.wording)
        return encoder.encode(labels.chunks(), labels)

    def relations_met(self, knowledge: Knowledge) -> list[str]:
        return sorted({step.removeprefix(INVERSE_MARK) for step in self._vocabulary.steps})

    def _scored(self, network: Network, encoder: Encoder) -> tuple[Chunk, Scored]:
        """Score the candidates, and again after opening the hubs that matter."""
        offer = encoder.offer
        while True:
            chunk = offer.to_answer(self._vocabulary.wording, encoder.steps.valued)
            scored = score(network, encoder.encode([chunk]))
            hubs = wanted_hubs(offer, chunk, scored.chance)
            if not len(hubs):
                break
            offer.reach.list_too(hubs)
        # Loose links have too many hubs to list for every operator, so only their likely walks are opened.
        unlisted = chunk.unlisted()
        if len(wanted := unlisted[scored.chance[unlisted] > WORTH_OPENING]):
            chunk = chunk.with_tails(offer.opened(chunk, wanted))
            scored = score(network, encoder.encode([chunk]))
        return chunk, scored

    def ranked(self, network: Network, knowledge: Knowledge, asked: Asked) -> pl.DataFrame:
        encoder = self._encoder(knowledge, asked)
        offer = encoder.offer
        chunk, scored = self._scored(network, encoder)
        best, texts = rank(offer, chunk, scored, self._vocabulary.wording)
        evidence = Evidence(offer, chunk)
        operators, chains = evidence.explain(best["candidate"], best["tail"])
        maps = evidence.attention_maps(scored.attention)
        places = zip(best["question"].tolist(), best["rank"], strict=True)
        attention = [None if place else maps.get(question) for question, place in places]
        answers = pl.DataFrame(
            {
                "question": best["question"],
                "answer": texts,
                "probability": best["probability"],
                "in_set": best["in_set"],
                "operator": pl.Series(operators, dtype=pl.String),
                "evidence": pl.Series(pa.array(chains, _CHAINS)),
                "attention": pl.Series(attention, dtype=pl.String),
            }
        )
        leaders = best["candidate"][best["rank"] == 0]
        return refusing(answers, missing_sides(offer, chunk, scored.chance, leaders))
