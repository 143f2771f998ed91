"""From the network's scores for candidates to each question's ranked answers."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hyperqa.models.pointer_inputs import PointerExamples
from hyperqa.models.training import Network, infer
from hyperqa.tasks.answerers.family import ALTERNATIVES
from hyperqa.tasks.answerers.pointer.offer import Chunk, Offer
from hyperqa.tasks.answerers.pointer.operators import operator_in, result_number
from hyperqa.tasks.answerers.pointer.outputs import Outputs
from hyperqa.tasks.graph.arrays import Columns, Groups, matches, places, stacked, take

_UNLIKELY = 1e-4  # a candidate or wording below this adds nothing to an answer
_HARMLESS_REGRET = 5.0
_MAX_EXPONENT = 50
_IN_SET_FROM = 0.5
_WORDED = {"candidate": np.int64(), "output": np.int64(), "share": np.float64()}
_OPTION = {"candidate": np.int64(), "share": np.float64(), "tail": np.int64(-1)}


class Scored(NamedTuple):
    chance: NDArray  # of each candidate
    regret: NDArray
    share: NDArray  # of each tail: the chance that it is an answer if its candidate is right
    worded: Columns  # the likely outputs of likely candidates
    attention: dict[int, NDArray]  # of each question's likeliest candidate


def score(network: Network, examples: PointerExamples) -> Scored:
    candidate_table = examples.tables["candidate"]
    tail_table = examples.tables["tail"]
    chance = np.zeros(candidate_table.counts.sum())
    regret = np.zeros_like(chance)
    share = np.zeros(tail_table.counts.sum())
    worded = []
    attention = dict[int, NDArray]()
    for chosen, tensors in infer(network, examples):
        output = {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
        rows, owner, _ = candidate_table.locate(chosen)
        tails, _, _ = tail_table.locate(chosen)
        chance[rows] = output["candidates"]
        regret[rows] = output["regret"]
        share[tails] = output["inclusion"]
        likely = np.flatnonzero(chance[rows] > _UNLIKELY)
        wordings = output["wordings"][output["candidate_wording"][likely]]
        row, column = np.nonzero(wordings * chance[rows[likely], None] > _UNLIKELY)
        worded.append({"candidate": rows[likely[row]], "output": column, "share": wordings[row, column]})
        ordered = likely[(-chance[rows[likely]]).argsort(kind="stable")]
        leaders = ordered[Groups(owner[ordered]).first]
        weights = output["attention"][output["candidate_reading"][leaders]]
        attention.update(zip(rows[leaders].tolist(), weights, strict=True))
    return Scored(chance, regret, share, stacked(worded, _WORDED), attention)


def _options(offer: Offer, chunk: Chunk, scored: Scored, outputs: Outputs) -> tuple[Columns, pl.Series]:
    """One row per way to arrive at an answer: an entity of a set, a member of a subset, or a worded result."""
    candidates = chunk.candidates
    roster = offer.roster
    (tail,) = (scored.chance[chunk.tails["candidate"]] > _UNLIKELY).nonzero()
    entities = {"candidate": chunk.tails["candidate"][tail], "share": scored.share[tail], "tail": tail}
    worded = take(scored.worded, ~candidates["one_sided"][scored.worded["candidate"]])
    subsets = take(worded, worded["output"] == 0)
    words = take(worded, worded["output"] > 0)
    subset, member = matches(candidates["group"][subsets["candidate"]], roster["group"])
    inside = candidates["mask"][subsets["candidate"][subset]] & roster["bit"][member] > 0
    named = np.concatenate([chunk.tails["entity"][tail], roster["seed"][member[inside]]])
    names = offer.knowledge.name_of(named)
    texts = map(outputs.text, words["output"].tolist(), result_number(take(candidates, words["candidate"])).tolist())
    options = stacked([entities, take(subsets, subset[inside]), words], _OPTION)
    options["question"] = candidates["question"][options["candidate"]]
    return options, names.append(pl.Series(texts, dtype=pl.String))


def _presence(candidates: Columns, regret: NDArray) -> NDArray:
    """The chance that what was asked for is there at all. A softmax is sure of the best of any lot, but when a fact
    is missing, the path that the question spells out scores far above the one that had to be taken.

    "None" and "no" are what a missing fact should give, so they are not doubted.
    """
    nobody = operator_in(candidates, "member", "linked") & (candidates["mask"] == 0)
    nothing = nobody | (operator_in(candidates, "measure") & (candidates["path"] == 0))
    return np.where(nothing, 1, 1 / (1 + np.exp((regret - _HARMLESS_REGRET).clip(max=_MAX_EXPONENT))))


def rank(offer: Offer, chunk: Chunk, scored: Scored, outputs: Outputs) -> tuple[Columns, pl.Series]:
    """Each question's answers, best first, with the `candidate` and `tail` that weigh most in each; and their texts."""
    options, texts = _options(offer, chunk, scored, outputs)
    options["weight"] = scored.chance[options["candidate"]] * options["share"]
    options["text"] = np.arange(len(texts))
    options["answer"] = texts.rank("dense").to_numpy()
    options = take(options, offer.asked.among_choices(options["question"], texts))
    options = take(options, np.lexsort((options["answer"], options["candidate"], -options["weight"])))
    # Namesakes in one set are one answer, and must not count twice.
    options = take(options, np.sort(Groups(options["candidate"], options["answer"]).first))

    questions = Groups(options["question"])
    answers = Groups(options["question"], options["answer"])
    heaviest = options["candidate"][questions.first]
    presence = _presence(take(chunk.candidates, heaviest), scored.regret[heaviest])
    question = questions.of_row[answers.first]
    probability = answers.reduce(np.add, options["weight"]).clip(0, 1) * presence[question]
    order = np.lexsort((answers.first, -probability, question))
    best = take(options, answers.first[order])
    place = places(question[order])
    leading = options["candidate"] == best["candidate"][place == 0][questions.of_row]
    in_set = answers.reduce(np.logical_or, leading & (options["share"] > _IN_SET_FROM))[order] | (place == 0)
    best |= {"probability": probability[order], "in_set": in_set, "rank": place}
    best = take(best, in_set | (place < ALTERNATIVES))
    return best, texts.gather(best["text"])
