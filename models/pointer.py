"""The pointer model: it points at its answer among candidates, instead of classifying it.

The question's trigrams attend to each other. One token per hop then attends to the question and scores the relations
for that hop, so that a path never seen in training scores as the sum of its steps. Names are masked, which leaves
nothing to memorise. `pointer_inputs.py` names the things that are scored.

A candidate c scores s(c) = operator + cue + its paths + its links + its threshold, and p = softmax(s) in its question.
With r(c) the chance that c's answer is right, and q(c) the posterior, in proportion to p(c) r(c) recall(c)²:

    loss = - log Σ p(c) r(c) recall(c)²           some candidate gives the answers, and as many of them as it can
           + Σ q(c) BCE(inclusion, gold) / √size  which entities of that set are answers
           - absent_paths Σ q(c) log P(c's path)  its path beats those that only other questions offer
           - exploration entropy(p)               fades out by half-way, and spares walks
           + operator_floor neglect               fades out by the end; keeps every operator in reach

Shapes: U distinct readings, T words, S knowledge tokens, R steps, P paths, L links, C candidates, E tails, B questions.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hyperqa.models.batching import Batch
from hyperqa.models.blocks import Block, Dropout, Grid
from hyperqa.models.pointer_inputs import MARKS, POSITIONS, TAG_VALUES, PointerShape
from hyperqa.models.segments import (
    FAINTEST,
    NEVER,
    log_or_never,
    pick,
    running_sum,
    segment_logsumexp,
    segment_sizes,
    segment_sum,
)
from hyperqa.models.training import Network

ROLES = 2  # an operator takes up to two paths and two links
# Tables and hand-sized features have far to move and cannot memorise, so they learn faster than the rest.
QUICK_RATE = 12
HOP_COST = 1.0  # at the start, so that of two paths that always agree the shorter wins
KIND_SCALE = 0.2  # an entity's own vector can memorise, so it learns slower
FEATURE_WIDTH = 32  # of links and tails
SHARPNESS = 8  # a cosine to this power is near 0 for all but the same word
HIDDEN_PENALTY = 30  # taken from the score of a candidate that dropout hides
SUSPECT_DROPOUT = 4  # times `operator_dropout`


@dataclass(frozen=True)
class PointerConfig:
    width: int = 96
    heads: int = 4
    self_blocks: int = 2
    guided_blocks: int = 2
    members: int = 1  # networks trained side by side, whose probabilities are averaged
    dropout: float = 0.1
    name_dropout: float = 0.3  # hides the names that are not the topic
    step_dropout: float = 0.3  # hides what was learned of each relation, leaving its name, as for an unseen one
    absent_paths: float = 0.15  # in the loss, of the paths that other questions offer and this one's entities lack
    # These fade out during training. They keep a half-right explanation from hiding the right one.
    operator_dropout: float = 0.3
    exploration: float = 0.3
    operator_floor: float = 0.1


class _Scores(NamedTuple):
    candidates: Tensor  # [C] log-probabilities
    within: Tensor  # [E] log-probabilities inside a set
    inclusion: Tensor  # [E] logits of being an answer
    sizes: Tensor  # [C]
    wordings: Tensor
    hidden: Tensor  # [C]
    paths: Tensor  # [U, P]


class Tags(nn.Module):
    """The sum of one embedding per column of small integers."""

    def __init__(self, columns: int, width: int, scale: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(scale * torch.randn(columns * TAG_VALUES, width))

    def forward(self, tags: Tensor) -> Tensor:
        return F.embedding(tags + TAG_VALUES * torch.arange(tags.shape[1], device=tags.device), self.weight).sum(1)


def _silent(layer: nn.Linear) -> nn.Linear:
    """Start a head with no preference."""
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


class Pointer(Network):
    def __init__(self, config: PointerConfig, shape: PointerShape, threshold_counts: list[int]) -> None:
        super().__init__()
        self.config = config
        self.shape = shape
        width = config.width
        small = FEATURE_WIDTH
        self.progress: Tensor  # not a float, which would have a compiled step traced anew
        self.register_buffer("progress", torch.ones(()), persistent=False)
        self.hop_tokens = shape.hops * (shape.hops + 1) // 2  # one per hop of each length of path

        self.word_in = nn.Linear(shape.dimension, width)
        self.trigram = nn.Linear(3 * width, width)
        self.marks = nn.Embedding(len(MARKS), width)
        self.positions = nn.Embedding(POSITIONS, width)
        self.dropout = Dropout(config.dropout)
        self.question_blocks = nn.ModuleList(Block(width, config.heads, 2, 0) for _ in range(config.self_blocks))
        self.tokens = nn.Parameter(0.5 * torch.randn(1 + ROLES * self.hop_tokens, width))
        self.guided_blocks = nn.ModuleList(Block(width, config.heads, 2, 0) for _ in range(config.guided_blocks))
        self.word_norm = nn.LayerNorm(width)
        self.token_norm = nn.LayerNorm(width)
        for table in (self.marks, self.positions):
            nn.init.normal_(table.weight, std=0.3)

        self.step_in = nn.Linear(2 * shape.dimension, width)
        self.known_steps = nn.Embedding.from_pretrained(
            torch.zeros(shape.steps + 1, width), freeze=False, padding_idx=0
        )
        self.direction = nn.Parameter(0.3 * torch.randn(2, width))
        self.step_query = _silent(nn.Linear(width, width))
        self.word_key = nn.Linear(width, width)
        self.likeness = nn.Parameter(torch.tensor([[2.0, 2.0, 6.0, 2.0], [0.0, 0.0, 4.0, 0.0]]).T.contiguous())
        self.length = _silent(nn.Linear(width, ROLES * (shape.hops + 1)))
        self.length.bias.data = -HOP_COST * (torch.arange(shape.hops + 1.0) - 1).clamp(min=0).repeat(ROLES)

        self.link_tags = Tags(shape.link_tags, small, 0.3)
        self.link_in = nn.Linear(shape.link_features, small)
        self.link_mix = nn.Sequential(nn.GELU(), nn.Linear(small, small))
        self.link_query = _silent(nn.Linear(width, ROLES * small))
        self.link_kind = _silent(nn.Linear(width, shape.dimension))
        self.tail_in = nn.Sequential(nn.Linear(shape.tail_features, small), nn.GELU(), nn.Linear(small, small))
        self.tail_query = _silent(nn.Linear(width, 2 * small))
        self.tail_kind = _silent(nn.Linear(width, shape.dimension))
        self.tail_member = nn.Parameter(torch.tensor(2.0))

        self.operator = _silent(nn.Linear(width, shape.operators))
        # Whether a candidate tests for a name in the question, and finds it. Using the question's names is a good
        # start.
        self.cue = _silent(nn.Linear(width, 3))
        self.cue.bias.data = torch.tensor([0.0, 3.0, 3.0])
        self.threshold = _silent(nn.Linear(width, shape.thresholds + 1))
        self.threshold.bias.data = torch.tensor([*threshold_counts, 1.0]).log()  # start where values are dense
        self.output = _silent(nn.Linear(width, shape.outputs))
        self.outcome = Tags(shape.outcome_tags, shape.outputs, 0.0)

    def set_progress(self, progress: float) -> None:
        self.progress.fill_(progress)

    def parameter_groups(self, rate: float) -> list[dict[str, object]]:
        features = (self.tail_in, self.link_in, self.link_mix, self.outcome)
        quick = [self.likeness, self.threshold.bias, self.tail_query.bias, self.link_query.bias]
        quick += [parameter for module in features for parameter in module.parameters()]
        rest = [parameter for parameter in self.parameters() if all(parameter is not other for other in quick)]
        return [{"params": rest, "lr": rate}, {"params": quick, "lr": QUICK_RATE * rate, "weight_decay": 0.0}]

    def _read(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor, Grid]:
        grid = Grid(batch["word_slots"], batch["word_mask"])
        marks = batch["word_mark"]
        vectors = batch["word_vectors"][batch["word_word"]]  # [N, W]
        shown = vectors * vectors.shape[1] ** 0.5
        if self.training:
            hidden = (marks == MARKS.index("name")) & (torch.rand_like(vectors[:, 0]) < self.config.name_dropout)
            shown = shown.masked_fill(hidden[:, None], 0)
        x = self.dropout(self.word_in(shown)) + self.marks(marks)  # [N, D]
        around = F.pad(grid.pad(x), (0, 0, 1, 1))
        x = x + self.trigram(grid.pack(torch.cat([around[:, :-2], around[:, 1:-1], around[:, 2:]], dim=-1)))
        x = x + self.positions(batch["word_position"])
        for block in self.question_blocks:
            x = block(x, grid)
        token_grid = Grid(None, grid.mask.new_ones(len(grid.mask), len(self.tokens)))
        tokens = self.tokens.repeat(len(grid.mask), 1)  # [U * S, D]
        for block in self.guided_blocks:
            tokens = block(tokens, token_grid, x, grid)
        keys = self.word_key(self.word_norm(x))
        return token_grid.pad(self.token_norm(tokens)), grid.pad(keys), grid.pad(vectors), grid

    def _paths(self, batch: Batch, tokens: Tensor, keys: Tensor, vectors: Tensor, grid: Grid) -> tuple[Tensor, Tensor]:
        """Each reading's score for each path in each role [U, ROLES, P], and the words that each hop attends to."""
        steps = batch["steps"]
        summary = tokens[:, 0]
        hops = tokens[:, 1:]  # [U, S, D]
        names = batch["step_vectors"][steps]  # [R, 2, W]: a relation's last part, and its whole name
        embedded = self.step_in(names.flatten(1) * names.shape[-1] ** 0.5) + self.direction[steps % 2]
        embedded = embedded + self.known_steps(batch["step_known"][steps])  # [R, D]
        scale = hops.shape[-1] ** -0.5
        attention = (hops @ keys.mT * scale).masked_fill(~grid.mask[:, None], NEVER).softmax(-1)  # [U, S, T]
        cosine = torch.einsum("utw,rkw->utrk", vectors, names).clamp(min=0)
        alike, echo = (torch.cat([cosine, cosine**SHARPNESS], dim=-1) @ self.likeness).unbind(-1)  # [U, T, R]
        learned = self.step_query(hops) @ embedded.T * scale
        if self.training:
            learned = learned * (torch.rand_like(learned[:, :1, :1]) >= self.config.step_dropout)
        # Hops that lean on one word share its credit, or "spouse" would be best explained as the spouse's spouse's
        # spouse.
        same_path = torch.block_diag(
            *(attention.new_ones(length, length) for length in [*range(1, self.shape.hops + 1)] * ROLES)
        )
        scores = learned + (attention / (same_path @ attention).clamp(min=1)) @ alike  # [U, S, R]

        lengths = batch["path_lengths"][:, None]
        hop = torch.arange(self.shape.hops, device=steps.device)
        token = (lengths * (lengths - 1) // 2 + hop) * (hop < lengths)  # [P, hops]
        by_role = scores.reshape(len(scores), ROLES, -1)
        chosen = by_role.index_select(2, (token * len(steps) + batch["path_steps"]).flatten())
        total = (chosen.unflatten(2, token.shape) * (hop < lengths)).sum(-1)
        # Whatever the order of its hops, a path should account for each word that spells a relation.
        echoes = echo.index_select(2, batch["path_steps"].T.flatten()).unflatten(2, (self.shape.hops, -1))
        total = total + echoes.amax(2).sum(1)[:, None]
        return total + self.length(summary).unflatten(1, (ROLES, -1)).index_select(2, lengths[:, 0]), attention

    def _links(self, batch: Batch, summary: Tensor) -> Tensor:
        """Each link's score in each role, then a row of zeros for "no link": [L + 1, ROLES]."""
        links = self.link_tags(batch["link_tags"]) + self.link_in(batch["link_features"])
        query = self.link_query(summary).index_select(0, batch["link_reading"]).unflatten(1, (ROLES, -1))
        scores = (query * (links + self.link_mix(links))[:, None]).sum(-1)  # [L, ROLES]
        # A name stays masked, but a scene's concept is chosen by what it is: a place, an animal, a tool.
        wanted = self.link_kind(summary).index_select(0, batch["link_reading"])
        kind = (wanted * batch["entity_vectors"][batch["link_entity"]]).sum(-1)
        scores = scores + (KIND_SCALE * kind * batch["link_loose"])[:, None]
        return F.pad(scores, (0, 0, 0, 1))

    def _tails(self, batch: Batch, summary: Tensor) -> tuple[Tensor, Tensor]:
        """Each entity's score against the others of its set, and its logit of being an answer if the set is right."""
        reading = batch["tail_reading"]
        query = self.tail_query(summary).index_select(0, reading).unflatten(1, (2, -1))
        score, inclusion = (query * self.tail_in(batch["tail_features"])[:, None]).sum(-1).unbind(1)  # [E]
        kind = self.tail_kind(summary).index_select(0, reading)
        score = score + KIND_SCALE * (kind * batch["entity_vectors"][batch["tail_entity"]]).sum(-1)
        return score, inclusion + self.tail_member

    def _candidates(self, batch: Batch, summary: Tensor, paths: Tensor) -> Tensor:
        reading = batch["candidate_reading"]
        links = self._links(batch, summary)
        # A cut between two neighbouring values is as likely as the learned threshold is to lie between them.
        below = F.pad(running_sum(self.threshold(summary).double().softmax(-1)), (1, 0))  # [U, thresholds + 2]
        between = pick(below, reading, batch["candidate_high"]) - pick(below, reading, batch["candidate_low"])
        return (
            pick(self.operator(summary), reading, batch["candidate_operator"])
            + pick(self.cue(summary), reading, batch["candidate_cue"])
            + pick(paths[:, 0], reading, batch["candidate_path"])
            + pick(paths[:, 1], reading, batch["candidate_path2"])
            + links[:, 0].index_select(0, batch["candidate_link"])
            + links[:, 1].index_select(0, batch["candidate_other"])
            + between.clamp(min=1e-12).log().float()
        )

    def _dropped(self, batch: Batch, early: Tensor) -> Tensor:
        """Hide whole operators at random, most often the suspect candidates, and never a real walk."""
        family = batch["candidate_family"]
        owner = batch["candidate_owner"]
        if not self.training:
            return torch.zeros_like(family, dtype=torch.bool)
        luck = torch.rand(len(batch["questions"]), self.shape.families, device=owner.device)[owner, family]
        weight = torch.where(batch["candidate_suspect"], SUSPECT_DROPOUT, family > 0)
        return luck < self.config.operator_dropout * early * weight

    def _neglect(self, batch: Batch, scores: Tensor, hidden: Tensor) -> Tensor:
        """Minus the mean log-probability of a question's operators. One that fell to nothing could never win back."""
        questions = len(batch["questions"])
        count = self.shape.families
        family = batch["candidate_owner"] * count + batch["candidate_family"]
        totals = segment_logsumexp(scores, family, questions * count).view(questions, count)
        offered = segment_sum((~hidden).float(), family, questions * count).view(questions, count) > 0
        return -(totals * offered).sum(1) / offered.sum(1).clamp(min=1)

    def _wordings(self, batch: Batch, summary: Tensor) -> Tensor:
        """How each distinct (reading, outcome) is worded: [pairs, outputs]."""
        outcome = batch["wording_outcome"]
        by_question = self.output(summary).index_select(0, batch["wording_reading"])
        logits = by_question + self.outcome(batch["outcome_tags"][outcome])
        allowed = batch["outcome_outputs"][outcome]
        return logits.masked_fill(~allowed, NEVER).softmax(-1) * allowed

    def forward(self, batch: Batch) -> Batch:
        tokens, keys, vectors, grid = self._read(batch)
        summary = tokens[:, 0]
        paths, attention = self._paths(batch, tokens, keys, vectors, grid)
        owner = batch["candidate_owner"]
        inside = batch["tail_candidate"]
        questions = len(batch["questions"])

        tails, inclusion = self._tails(batch, summary)
        total = segment_logsumexp(tails, inside, len(owner))  # [C]
        within = tails - total.index_select(0, inside)
        inclusion = inclusion + within.detach()
        # A listed set gains from its best entities. A hub's set cannot: it is opened only once it looks right.
        sizes = segment_sizes(inside, len(owner))
        lift = torch.where(batch["candidate_lifted"], total - sizes.clamp(min=1).log(), 0)
        scores = self._candidates(batch, summary, paths) + lift
        early = (1 - 2 * self.progress).clamp(min=0)
        hidden = self._dropped(batch, early)
        scores = scores - HIDDEN_PENALTY * hidden
        scores = scores - segment_logsumexp(scores, owner, questions).index_select(0, owner)  # [C]

        wordings = self._wordings(batch, summary)
        if "gold_word" in batch:
            return self._judged(batch, _Scores(scores, within, inclusion, sizes, wordings, hidden, paths[:, 0]), early)
        return {
            "candidates": scores.clamp(min=FAINTEST).exp(),
            "inclusion": torch.where(batch["candidate_lifted"][inside], within.exp(), inclusion.sigmoid()),
            "wordings": wordings,
            "candidate_wording": batch["candidate_wording"],
            "candidate_reading": batch["candidate_reading"],
            "attention": attention,
            "regret": self._regret(batch, paths[:, 0]),
        }

    def _judged(self, batch: Batch, scored: _Scores, early: Tensor) -> Batch:
        """The loss and hit of questions whose answers are known."""
        scores, within, inclusion, sizes, wordings, hidden, paths = scored
        owner = batch["candidate_owner"]
        inside = batch["tail_candidate"]
        questions = len(batch["questions"])
        wording = batch["candidate_wording"]
        padded = F.pad(wordings, (0, 1))  # the extra column stands for an answer that has no such wording
        right = (
            segment_sum(within.exp() * batch["tail_gold"], inside, len(owner))
            + pick(padded, wording, batch["gold_word"][owner])
            + pick(padded, wording, batch["gold_format"][owner]) * batch["candidate_number_hit"]
            + padded[:, 0].index_select(0, wording) * batch["candidate_names_hit"]
        )  # [C]: the chance that a candidate's answer is right

        # A set that holds more of the answers explains the question better.
        joint = scores + log_or_never(right * batch["candidate_recall"])
        likelihood = segment_logsumexp(joint, owner, questions)  # [B]
        posterior = (joint - likelihood[owner]).detach().clamp(min=FAINTEST).exp()
        missed = F.binary_cross_entropy_with_logits(inclusion, batch["tail_gold"].float(), reduction="none")
        missed_of_set = segment_sum(missed, inside, len(owner))
        membership = segment_sum(posterior * missed_of_set / sizes.clamp(min=1).sqrt(), owner, questions)
        chances = scores.clamp(min=FAINTEST).exp()
        doubt = -segment_sum(chances * scores.clamp(min=FAINTEST), owner, questions)
        # Walks are spared it: there it would wear away the one cue between two paths with the same answer, their names.
        doubt = doubt * segment_sum(posterior * (sizes == 0), owner, questions)
        loss = membership - likelihood - self.config.exploration * early * doubt
        if self.training:
            # An entity with one path teaches nothing by itself, so the right path must also beat those that it lacks.
            among_all = pick(paths.log_softmax(-1), batch["candidate_reading"], batch["candidate_path"])
            loss = loss - self.config.absent_paths * segment_sum(posterior * among_all, owner, questions)
            loss = loss + self.config.operator_floor * (1 - self.progress) ** 2 * self._neglect(batch, scores, hidden)
        brier = (1 - segment_sum(chances * right, owner, questions).detach()) ** 2  # no reward for bluffing
        return {"loss": loss * (likelihood > NEVER / 2), "hit": 1 - brier}

    def _regret(self, batch: Batch, paths: Tensor) -> Tensor:
        """How far each candidate's path scores below the best one that training knew, offered here or not."""
        best = paths.index_select(1, batch["known_paths"]).amax(1)
        return best[batch["candidate_reading"]] - pick(paths, batch["candidate_reading"], batch["candidate_path"])
