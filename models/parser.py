"""A network that writes a program one action at a time, for any schema.

It knows a relation, a class or a name mostly by how each word of the question matches it, so what it learns on one
knowledge base holds on the next. An action's score is

    query · action's embedding  +  Σ over words and kinds of match of  weight(state, word, kind) * match

Shapes: B questions, T words, A actions on the menu, F kinds of match, K programs of L actions, P = K * L positions.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from hyperqa.models.batching import Batch
from hyperqa.models.training import Network

IMPOSSIBLE = -1e4
_MAX_USES = 2.0  # how often a word was used is counted up to this


@dataclass(frozen=True)
class ParserConfig:
    width: int = 192
    dropout: float = 0.1
    beam: int = 8
    practice: int = 12_000  # questions
    pretrained: bool = True  # start from the weights in the package


@dataclass(frozen=True)
class ParserShape:
    dimension: int  # of a word vector
    words: int  # that have an embedding of their own
    items: int  # likewise, of relations and classes
    ops: int
    states: int
    word_features: int
    action_features: int
    matches: int
    direct_matches: int  # the first kinds of match, which use up a word


class Encoded(NamedTuple):
    words: Tensor  # B T W
    keys: Tensor  # B T H
    actions: Tensor  # B A W
    matches: Tensor  # B A T F
    present: Tensor  # B T


class Context(nn.Module):
    """A two-way LSTM. Each row is reversed within its own length, since packing is slow on a CPU."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.forwards = nn.LSTM(width, width // 2, batch_first=True)
        self.backwards = nn.LSTM(width, width // 2, batch_first=True)
        self.norm = nn.LayerNorm(width)

    def forward(self, words: Tensor, reverse: Tensor) -> Tensor:
        order = reverse[..., None].expand_as(words)
        ahead = self.forwards(words)[0]
        behind = self.backwards(words.gather(1, order))[0]
        behind = behind.gather(1, order[..., : behind.shape[-1]])
        return self.norm(words + torch.cat([ahead, behind], -1))


class Parser(Network):
    def __init__(self, config: ParserConfig, shape: ParserShape) -> None:
        super().__init__()
        width, hidden = config.width, config.width // 2
        self.shape = shape
        self.drop = nn.Dropout(config.dropout)
        self.word_vector = nn.Linear(shape.dimension, width, bias=False)
        self.word = nn.Embedding(shape.words, width, padding_idx=0)
        self.word_features = nn.Linear(shape.word_features + shape.matches, width)
        self.context = nn.ModuleList([Context(width), Context(width)])
        self.keys = nn.Linear(width, hidden)

        self.op = nn.Embedding(shape.ops + 1, width, padding_idx=0)
        self.item = nn.Embedding(shape.items, width, padding_idx=0)
        self.item_vector = nn.Linear(2 * shape.dimension, width, bias=False)
        self.action_features = nn.Linear(shape.action_features, width)

        self.state = nn.Embedding(shape.states, width)
        self.taken = nn.Linear(width + shape.matches, width)
        self.decoder = nn.LSTM(width, width, batch_first=True)
        self.look = nn.Linear(width, hidden)
        self.uses = nn.Linear(4, hidden, bias=False)
        self.attend = nn.Linear(hidden, 2)
        self.combine = nn.Linear(3 * width, width)
        self.look_again = nn.Linear(width, hidden)
        self.match_weights = nn.Linear(hidden, shape.matches)
        self.query = nn.Linear(width, width)
        for table in (self.word, self.item):
            nn.init.zeros_(table.weight)
        for table in (self.op, self.state):
            nn.init.normal_(table.weight[1:], std=0.3)
        nn.init.zeros_(self.item_vector.weight)

    def parameter_groups(self, rate: float) -> list[dict[str, object]]:
        """An embedding meets few of the questions, so it takes longer steps."""
        tables = [self.word.weight, self.item.weight]
        others = [weight for weight in self.parameters() if all(weight is not table for table in tables)]
        return [{"params": others, "lr": rate}, {"params": tables, "lr": 10 * rate}]

    def encode(self, batch: Batch) -> Encoded:
        matches, present = batch["matches"], batch["present"]
        features = torch.cat([batch["word_features"], batch["best_matches"]], -1)
        words = self.word_vector(batch["word_vectors"]) + self.word(batch["words"]) + self.word_features(features)
        lengths = present.sum(1, keepdim=True)
        places = torch.arange(present.shape[1], device=present.device)
        reverse = torch.where(present, lengths - 1 - places, places)
        for layer in self.context:
            words = layer(self.drop(words), reverse)  # B T W
        items = self.item(batch["items"]) + self.item_vector(batch["item_vectors"])  # one row for each in the batch
        actions = nn.functional.embedding(batch["item_rows"], items) + self.action_features(batch["action_features"])
        return Encoded(words, self.keys(words), actions + self.op(batch["ops"]), matches, present)

    def take(self, encoded: Encoded, actions: Tensor) -> tuple[Tensor, Tensor]:
        """What the decoder reads after each action (B P W), and how the action uses each word (B P T 2)."""
        rows = torch.arange(len(actions), device=actions.device)[:, None]
        matches = encoded.matches[rows, actions]  # B P T F
        direct = matches[..., : self.shape.direct_matches].amax(-1)  # B P T
        anchor = direct / direct.sum(-1, keepdim=True).clamp(min=1)
        said = torch.cat([anchor @ encoded.words, matches.amax(2)], -1)
        uses = torch.stack([direct, matches[..., self.shape.direct_matches]], -1)
        return encoded.actions[rows, actions] + self.taken(said), uses

    def score(self, encoded: Encoded, decoded: Tensor, last: Tensor, used: Tensor, allowed: Tensor) -> Tensor:
        """Log probabilities (B P A), given how the last action and all so far have used each word."""
        uses = torch.cat([last, used.clamp(max=_MAX_USES)], -1)
        keys = encoded.keys[:, None] + self.uses(uses)  # B P T H
        attention = self.attend((keys + self.look(decoded)[:, :, None]).relu())  # B P T 2
        attention = attention.masked_fill(~encoded.present[:, None, :, None], IMPOSSIBLE).softmax(2)
        read = attention.transpose(2, 3).flatten(1, 2) @ encoded.words
        state = self.combine(torch.cat([decoded, read.view(*decoded.shape[:2], -1)], -1)).tanh()  # B P W
        state = self.drop(state)
        weights = self.match_weights((keys + self.look_again(state)[:, :, None]).relu())  # B P T F
        scores = weights.flatten(2) @ encoded.matches.flatten(2).transpose(1, 2)
        scores = scores + self.query(state) @ encoded.actions.transpose(1, 2) / 4
        return scores.float().masked_fill(~allowed, IMPOSSIBLE).log_softmax(-1)

    def forward(self, batch: Batch) -> Batch:
        """The loss is minus the log of the total probability of a question's programs."""
        encoded, programs = self.encode(batch), batch["programs"]  # B K L, with -1 past the end
        size, count, length = programs.shape
        actions = programs.clamp(min=0)
        inputs, uses = self.take(encoded, actions.flatten(1))
        # Each position reads the action before it, and the first reads nothing.
        inputs = nn.functional.pad(inputs.view(size * count, length, -1), (0, 0, 1, -1))
        last = nn.functional.pad(uses.view(size, count, length, -1), (0, 0, 1, -1))
        used = torch.ones(length, length, device=last.device).tril() @ last
        decoded = self.decoder(self.drop(inputs + self.state(batch["states"].flatten(0, 1))))[0]
        per_word = (size, count * length, -1, 2)
        scores = self.score(
            encoded,
            decoded.reshape(size, count * length, -1),
            last.reshape(per_word),
            used.reshape(per_word),
            batch["allowed"].flatten(1, 2),
        )
        chosen = scores.gather(2, actions.flatten(1)[..., None]).view_as(programs)
        likelihoods = (chosen * (programs >= 0)).sum(2) + batch["priors"]  # B K
        total = likelihoods.logsumexp(1)
        return {"loss": -total, "hit": total.exp() > 0.5, "likelihoods": likelihoods}
