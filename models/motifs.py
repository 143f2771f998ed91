"""Neural Motifs (Zellers et al. 2018) and its frequency baseline.

Objects run left to right through an object context, a label decoder and an edge context. Every ordered pair then gets
predicate logits, where 0 means no relation. Labels enter as word vectors, so they need not be the training labels.

Shapes: B images, N objects, P pairs, D the width.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hyperqa.models.batching import Batch
from hyperqa.models.blocks import Dropout, Grid
from hyperqa.models.scene_batches import BOX_FEATURES, PAIR_FEATURES, box_features, pair_features, pooled, union_boxes
from hyperqa.models.segments import segment_sum
from hyperqa.models.training import Network

HIDDEN_SHARE = 0.5  # of the training images, whose labels the decoder must find
LOSS_SCALE = 8  # about the objects of one image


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
    end_shifts: bool = True  # not in the paper: each end of a pair also shifts its union feature
    pixels: bool = True  # use region and union features, where the warehouse has them


@dataclass(frozen=True)
class MotifsShape:
    dimension: int
    labels: int
    predicates: int  # with "no relation"
    attributes: int
    channels: int  # of the feature map; 0 without pixels


class Context(nn.Module):
    """LSTM layers in alternating directions, each behind a highway gate."""

    def __init__(self, inputs: int, width: int, layers: int, dropout: float) -> None:
        super().__init__()
        self.project = nn.Linear(inputs, width)
        self.dropout = Dropout(dropout)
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
    owner = batch["object_owner"]
    images = len(batch["object_mask"])
    scores = logits.log_softmax(-1)
    gold = torch.zeros_like(scores)
    gold[batch["gold_pair"], batch["gold_predicate"]] = 1
    gold[:, 0] = gold.sum(1) == 0
    missed = -(scores * gold / gold.sum(1, keepdim=True)).sum(1) * (1 - (1 - background) * gold[:, 0])
    per_object = segment_sum(missed, batch["pair_subject"], len(owner))
    loss = segment_sum(per_object + object_loss, owner, images) / LOSS_SCALE
    output = {"loss": loss, "hit": -loss.detach(), "predicates": scores.exp(), "labels": labels, "sureness": sureness}
    return output | {"pair_subject": batch["pair_subject"], "pair_object": batch["pair_object"]}


class Motifs(Network):
    def __init__(self, config: MotifsConfig, shape: MotifsShape, frequency: Frequency) -> None:
        super().__init__()
        self.config = config
        self.shape = shape
        self.frequency = frequency
        width = config.width
        self.label_in = nn.Linear(shape.dimension, width)
        self.dropout = Dropout(config.dropout)
        self.box_in = nn.Sequential(nn.Linear(BOX_FEATURES, config.box_width), nn.ReLU())
        self.object_context = Context(
            shape.channels + width + config.box_width, width, config.object_layers, config.dropout
        )
        self.edge_context = Context(2 * width, width, config.edge_layers, config.dropout)
        self.ends = nn.Linear(width, 2 * width)
        if config.end_shifts:
            self.end_shifts = nn.Linear(2 * width + config.box_width, 2 * width)
        self.union_in = nn.Linear(PAIR_FEATURES + shape.channels, width)
        self.union = nn.Sequential(
            nn.ReLU(), nn.Linear(width, width), nn.ReLU(), Dropout(config.dropout), nn.Linear(width, width)
        )
        self.predicate = nn.Linear(width, shape.predicates)
        if shape.channels:
            self.decoder = nn.LSTM(2 * width, width, batch_first=True)
            self.label_out = nn.Linear(2 * width, shape.labels)
        if shape.attributes:
            self.attribute_out = nn.Linear(2 * width + shape.channels, shape.attributes)

    def _decode(self, context: Tensor, known: Tensor, gold: Tensor, grid: Grid) -> Tensor:
        """Label logits, each given the label before it: the true one in training, else the one just chosen."""
        padded = grid.pad(context)
        if self.training:
            before = F.pad(grid.pad(known.index_select(0, gold)), (0, 0, 1, -1))
            hidden, _ = self.decoder(torch.cat([padded, before], -1))
            return grid.pack(self.label_out(torch.cat([hidden, padded], -1)))
        before = torch.zeros_like(padded[:, :1])
        state = None
        logits = []
        for step in padded.split(1, dim=1):
            hidden, state = self.decoder(torch.cat([step, before], -1), state)
            logits.append(self.label_out(torch.cat([hidden, step], -1)))
            before = known[logits[-1].argmax(-1)]
        return grid.pack(torch.cat(logits, dim=1))

    def _hidden_labels(self, batch: Batch) -> Tensor:
        """[N]. One network serves given labels and hidden ones, so training hides them in some of the images."""
        if not self.shape.channels:
            return torch.zeros_like(batch["object_label"], dtype=torch.bool)
        hidden = batch["hide_labels"]
        if self.training:
            hidden = torch.rand_like(hidden.float()) < HIDDEN_SHARE
        return hidden[batch["object_owner"]]

    def _pairs(self, batch: Batch) -> Tensor:
        """Each pair's geometry and, with pixels, the features of the box around both."""
        subjects = batch["object_box"][batch["pair_subject"]]
        targets = batch["object_box"][batch["pair_object"]]
        geometry = pair_features(subjects, targets)
        if not self.shape.channels:
            return geometry
        owner = batch["object_owner"][batch["pair_subject"]]
        return torch.cat([geometry, pooled(batch["maps"], union_boxes(subjects, targets), owner)], dim=1)

    def _predicates(self, batch: Batch, edges: Tensor, words: Tensor, placed: Tensor) -> Tensor:
        """Logits from the product of subject, object and union: [P, predicates]."""
        subject = batch["pair_subject"]
        target = batch["pair_object"]
        heads, tails = (1 + self.ends(self.dropout(edges))).chunk(2, dim=1)  # [N, D]
        union = self.union_in(self._pairs(batch))  # [P, D]
        if self.config.end_shifts:
            shifts = self.end_shifts(self.dropout(torch.cat([edges, words, placed], dim=1)))
            from_head, from_tail = shifts.chunk(2, dim=1)
            union = union + from_head.index_select(0, subject) + from_tail.index_select(0, target)
        return self.predicate(heads.index_select(0, subject) * tails.index_select(0, target) * self.union(union))

    def forward(self, batch: Batch) -> Batch:
        grid = Grid(batch["object_slots"], batch["object_mask"])
        mirror = batch["object_mirror"]
        boxes = batch["object_box"]
        labels = batch["object_label"]
        scale = self.shape.dimension**0.5
        words = self.label_in(batch["name_vectors"] * scale).index_select(0, batch["object_name"])  # [N, D]
        placed = self.box_in(box_features(boxes))
        regions = pooled(batch["maps"], boxes, batch["object_owner"]) if self.shape.channels else boxes[:, :0]
        hidden = self._hidden_labels(batch)
        objects = torch.cat([regions, words * ~hidden[:, None], placed], dim=1)
        context = self.object_context(objects, grid, mirror)  # [N, D]

        object_loss = torch.zeros_like(boxes[:, 0])
        sureness = torch.ones_like(boxes[:, 0])
        if self.shape.channels:
            known = self.label_in(batch["label_vectors"] * scale)
            logits = self._decode(context, known, labels, grid)  # [N, labels]
            object_loss = -logits.log_softmax(-1).gather(1, labels[:, None])[:, 0] * hidden
            if not self.training:
                best = logits.softmax(-1).max(-1)
                labels = torch.where(hidden, best.indices, labels)
                sureness = torch.where(hidden, best.values, 1)
                words = torch.where(hidden[:, None], known[labels], words)

        edges = self.edge_context(torch.cat([context, words], dim=1), grid, mirror)  # [N, D]
        logits = self._predicates(batch, edges, words, placed)
        logits = logits + self.config.bias_weight * self.frequency.bias(batch, labels)

        extra = {}
        if self.shape.attributes:
            attributes = self.attribute_out(torch.cat([context, words, regions], dim=1))
            gold = torch.zeros_like(attributes)
            gold[batch["attribute_object"], batch["attribute"]] = 1
            object_loss = object_loss + F.binary_cross_entropy_with_logits(attributes, gold, reduction="none").sum(1)
            extra["attributes"] = attributes.sigmoid()
        return _scored(batch, logits, labels, sureness, object_loss, self.config.background_weight) | extra
