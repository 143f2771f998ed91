"""Neural Motifs (Zellers et al. 2018) and its frequency baseline.

Objects run left to right through an object context, a label decoder and an edge context. Every ordered pair then gets
predicate logits, where 0 means no relation. Labels enter as word vectors, so they need not be the training labels.

Shapes: B images, N objects, P pairs, G cells of a feature map, D the width.
"""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from hyperqa.models.batching import Arrays, Batch, Examples, Ragged, packed
from hyperqa.models.blocks import Dropout, Grid
from hyperqa.models.segments import segment_sum
from hyperqa.models.training import Network

BOX_FEATURES, PAIR_FEATURES = 9, 22


@dataclass(frozen=True)
class MotifsConfig:
    width: int = 128
    object_layers: int = 2
    edge_layers: int = 2
    box_width: int = 64
    dropout: float = 0.1
    members: int = 5  # networks trained side by side, whose predicates are averaged
    bias_weight: float = 0.3  # of the frequencies, which remember their own training pairs
    background_weight: float = 0.2  # in the loss, of the many pairs with no relation
    person_dropout: float = 0.0  # the share of men, women and children that training calls "person", as detectors do
    pixels: bool = True  # use region and union features, where the warehouse has them


@dataclass(frozen=True)
class MotifsShape:
    dimension: int
    labels: int
    predicates: int  # with "no relation"
    attributes: int
    channels: int  # of the feature map; 0 without pixels


class SceneExamples(Examples):
    """Per image: objects from left to right, with boxes as shares of the image, and relations between their numbers."""

    def __init__(
        self, objects: Ragged, relations: Ragged, attributes: Ragged, per_image: Arrays, shared: Arrays
    ) -> None:
        self.objects, self.relations, self.attributes = objects, relations, attributes
        self.per_image, self.shared, self.sizes = per_image, shared, objects.counts

    def collate(self, examples: NDArray) -> Arrays:
        (objects, first), counts = self.objects.take(examples), self.sizes[examples]
        objects["slots"], objects["mask"] = packed(objects["owner"], counts)
        owner, place = objects["owner"], np.arange(len(objects["owner"])) - first[objects["owner"]]
        objects["mirror"] = first[owner] + counts[owner] - 1 - place
        subject = np.repeat(np.arange(len(owner)), counts[owner] - 1)
        first_pair = np.cumsum(counts[owner] - 1) - (counts[owner] - 1)
        other = np.arange(len(subject)) - first_pair[subject]
        target = first[owner[subject]] + other + (other >= place[subject])
        (relations, _), (attributes, _) = self.relations.take(examples), self.attributes.take(examples)
        ends = relations["subject"], relations["object"]
        return {
            **{f"object_{name}": column for name, column in objects.items()},
            **{name: column[examples] for name, column in self.per_image.items()},
            "pair_subject": subject,
            "pair_object": target,
            "gold_pair": first_pair[ends[0] + first[relations["owner"]]] + ends[1] - (ends[1] > ends[0]),
            "gold_predicate": relations["predicate"],
            "attribute_object": attributes["object"] + first[attributes["owner"]],
            "attribute": attributes["attribute"],
        }


def _box_features(boxes: Tensor) -> Tensor:
    size = (boxes[:, 2:] - boxes[:, :2]).clamp(min=1e-3)
    return torch.cat(
        [4 * boxes - 2, 2 * (boxes[:, :2] + boxes[:, 2:]) - 2, size.log() + 1.5, size.log().diff(dim=1)], dim=1
    )


def _pair_features(a: Tensor, b: Tensor) -> Tensor:
    """Where the subject's box lies against the object's."""
    size_a, size_b = ((box[:, 2:] - box[:, :2]).clamp(min=1e-3) for box in (a, b))
    overlap = torch.minimum(a[:, 2:], b[:, 2:]) - torch.maximum(a[:, :2], b[:, :2])
    shared, area_a, area_b = (
        overlap.clamp(min=0).prod(1, keepdim=True),
        size_a.prod(1, keepdim=True),
        size_b.prod(1, keepdim=True),
    )
    shift = a - b
    covers = 3 * torch.cat([shared / area_a, shared / area_b, shared / (area_a + area_b - shared)], dim=1)
    relative = torch.cat(
        [shift / size_a.repeat(1, 2), shift / size_b.repeat(1, 2), overlap / torch.minimum(size_a, size_b)], dim=1
    )
    return torch.cat(
        [3 * shift, relative.asinh(), 4 * overlap, (size_a / size_b).log(), covers, (shared > 0).float()], dim=1
    )


def _pool(maps: Tensor, boxes: Tensor, owner: Tensor) -> Tensor:
    """The mean of each image's feature map [B, side, side, C] over each of its boxes."""
    edges = torch.linspace(0, 1, maps.shape[1] + 1, device=boxes.device)
    across, down = (
        (torch.minimum(boxes[:, axis + 2, None], edges[1:]) - torch.maximum(boxes[:, axis, None], edges[:-1])).clamp(
            min=0
        )
        + 1e-6
        for axis in (0, 1)
    )
    weights = (down[:, :, None] * across[:, None]).flatten(1)  # [boxes, G]
    parts = (weights / weights.sum(1, keepdim=True)).split(torch.bincount(owner, minlength=len(maps)).tolist())
    return torch.cat([part @ cells for part, cells in zip(parts, maps.flatten(1, 2).float(), strict=True)])


class Context(nn.Module):
    """LSTM layers in alternating directions, each behind a highway gate."""

    def __init__(self, inputs: int, width: int, layers: int, dropout: float) -> None:
        super().__init__()
        self.project, self.dropout = nn.Linear(inputs, width), Dropout(dropout)
        self.layers = nn.ModuleList(nn.LSTM(width, width, batch_first=True) for _ in range(layers))
        self.gates = nn.ModuleList(nn.Linear(2 * width, width) for _ in range(layers))

    def forward(self, x: Tensor, grid: Grid, mirror: Tensor) -> Tensor:
        x = self.project(x)
        for number, (layer, gate) in enumerate(zip(self.layers, self.gates, strict=True)):
            seen = self.dropout(x).index_select(0, mirror) if number % 2 else self.dropout(x)
            hidden = grid.pack(layer(grid.pad(seen))[0])
            hidden = hidden.index_select(0, mirror) if number % 2 else hidden
            x = torch.lerp(x, hidden, gate(torch.cat([x, hidden], dim=1)).sigmoid())
        return x


class Frequency(Network):
    """log P(predicate | subject, object), from counts. `rows` maps a pair of labels to its row of `table`."""

    def __init__(self, rows: Tensor, table: Tensor) -> None:
        super().__init__()
        self.rows: Tensor
        self.register_buffer("rows", rows, persistent=False)
        self.table = nn.Parameter(table)

    def bias(self, batch: Batch, labels: Tensor) -> Tensor:
        return F.embedding(self.rows[labels[batch["pair_subject"]], labels[batch["pair_object"]]], self.table)

    def forward(self, batch: Batch) -> Batch:
        labels = batch["object_label"]
        return _scored(batch, self.bias(batch, labels), labels, torch.ones(len(labels), device=labels.device), 0.0)


def _scored(
    batch: Batch, logits: Tensor, labels: Tensor, sureness: Tensor, object_loss: Tensor | float, background: float = 1.0
) -> Batch:
    owner, images, scores = batch["object_owner"], len(batch["object_mask"]), logits.log_softmax(-1)
    gold = torch.zeros_like(scores)
    gold[batch["gold_pair"], batch["gold_predicate"]] = 1
    gold[:, 0] = gold.sum(1) == 0
    missed = -(scores * gold / gold.sum(1, keepdim=True)).sum(1) * (1 - (1 - background) * gold[:, 0])
    per_object = segment_sum(missed, batch["pair_subject"], len(owner))
    loss = segment_sum(per_object + object_loss, owner, images) / 8
    output = {"loss": loss, "hit": -loss.detach(), "predicates": scores.exp(), "labels": labels, "sureness": sureness}
    return output | {name: batch[name] for name in ("pair_subject", "pair_object")}


class Motifs(Network):
    def __init__(self, config: MotifsConfig, shape: MotifsShape, frequency: Frequency) -> None:
        super().__init__()
        self.config, self.shape, self.frequency, width = config, shape, frequency, config.width
        self.label_in, self.dropout = nn.Linear(shape.dimension, width), Dropout(config.dropout)
        self.box_in = nn.Sequential(nn.Linear(BOX_FEATURES, config.box_width), nn.ReLU())
        self.object_context = Context(
            shape.channels + width + config.box_width, width, config.object_layers, config.dropout
        )
        self.edge_context = Context(2 * width, width, config.edge_layers, config.dropout)
        self.ends, self.end_shifts = nn.Linear(width, 2 * width), nn.Linear(2 * width + config.box_width, 2 * width)
        self.union_in = nn.Linear(PAIR_FEATURES + shape.channels, width)
        self.union = nn.Sequential(
            nn.ReLU(), nn.Linear(width, width), nn.ReLU(), Dropout(config.dropout), nn.Linear(width, width)
        )
        self.predicate = nn.Linear(width, shape.predicates)
        if shape.channels:
            self.decoder, self.label_out = (
                nn.LSTM(2 * width, width, batch_first=True),
                nn.Linear(2 * width, shape.labels),
            )
        if shape.attributes:
            self.attribute_out = nn.Linear(2 * width + shape.channels, shape.attributes)

    def _decode(self, context: Tensor, known: Tensor, gold: Tensor, grid: Grid) -> Tensor:
        """Label logits, each given the label before it: the true one in training, else the one just chosen."""
        padded = grid.pad(context)
        if self.training:
            before = F.pad(grid.pad(known.index_select(0, gold)), (0, 0, 1, -1))
            return grid.pack(self.label_out(torch.cat([self.decoder(torch.cat([padded, before], -1))[0], padded], -1)))
        before, state, logits = torch.zeros_like(padded[:, :1]), None, []
        for step in padded.split(1, dim=1):
            hidden, state = self.decoder(torch.cat([step, before], -1), state)
            logits.append(self.label_out(torch.cat([hidden, step], -1)))
            before = known[logits[-1].argmax(-1)]
        return grid.pack(torch.cat(logits, dim=1))

    def forward(self, batch: Batch) -> Batch:
        grid, mirror, owner = (
            Grid(batch["object_slots"], batch["object_mask"]),
            batch["object_mirror"],
            batch["object_owner"],
        )
        boxes, labels, subject, target = (
            batch["object_box"],
            batch["object_label"],
            batch["pair_subject"],
            batch["pair_object"],
        )
        scale = self.shape.dimension**0.5
        words = self.label_in(batch["name_vectors"] * scale).index_select(0, batch["object_name"])  # [N, D]
        placed, pairs = self.box_in(_box_features(boxes)), _pair_features(boxes[subject], boxes[target])
        regions, hidden = boxes[:, :0], torch.zeros_like(labels, dtype=torch.bool)
        if self.shape.channels:
            regions = _pool(batch["maps"], boxes, owner)
            unions = torch.cat(
                [
                    torch.minimum(boxes[subject], boxes[target])[:, :2],
                    torch.maximum(boxes[subject], boxes[target])[:, 2:],
                ],
                1,
            )
            pairs = torch.cat([pairs, _pool(batch["maps"], unions, owner[subject])], dim=1)
            # One network serves given labels and hidden ones, so training hides them in half of the images.
            hidden = (torch.rand_like(batch["hide_labels"].float()) < 0.5 if self.training else batch["hide_labels"])[
                owner
            ]
        context = self.object_context(
            torch.cat([regions, words * ~hidden[:, None], placed], dim=1), grid, mirror
        )  # [N, D]

        object_loss, sureness = torch.zeros_like(boxes[:, 0]), torch.ones_like(boxes[:, 0])
        if self.shape.channels:
            known = self.label_in(batch["label_vectors"] * scale)
            logits = self._decode(context, known, labels, grid)
            object_loss = -logits.log_softmax(-1).gather(1, labels[:, None])[:, 0] * hidden
            if not self.training:
                best = logits.softmax(-1).max(-1)
                labels, sureness = torch.where(hidden, best.indices, labels), torch.where(hidden, best.values, 1)
                words = torch.where(hidden[:, None], known[labels], words)

        edges = self.edge_context(torch.cat([context, words], dim=1), grid, mirror)
        heads, tails = (1 + self.ends(self.dropout(edges))).chunk(2, dim=1)
        from_head, from_tail = self.end_shifts(self.dropout(torch.cat([edges, words, placed], dim=1))).chunk(2, dim=1)
        union = self.union(
            self.union_in(pairs) + from_head.index_select(0, subject) + from_tail.index_select(0, target)
        )  # [P, D]
        logits = self.predicate(
            heads.index_select(0, subject) * tails.index_select(0, target) * union
        ) + self.config.bias_weight * self.frequency.bias(batch, labels)

        extra = {}
        if self.shape.attributes:
            attributes = self.attribute_out(torch.cat([context, words, regions], dim=1))
            gold = torch.zeros_like(attributes)
            gold[batch["attribute_object"], batch["attribute"]] = 1
            object_loss = object_loss + F.binary_cross_entropy_with_logits(attributes, gold, reduction="none").sum(1)
            extra["attributes"] = attributes.sigmoid()
        return _scored(batch, logits, labels, sureness, object_loss, self.config.background_weight) | extra
