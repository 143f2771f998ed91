"""Images with boxes, for the scene-graph models: their batches, and what is read off the boxes themselves.

Shapes: B images, N objects, P pairs, G cells of a feature map. The factors on features bring each to about unit spread.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hyperqa.models.batching import Arrays, Examples, Ragged, packed

BOX_FEATURES = 9
PAIR_FEATURES = 22
SMALLEST_SIDE = 1e-3  # as a share of the image
SMALLEST_WEIGHT = 1e-6  # so that a box with no area still pools something


class SceneExamples(Examples):
    """Per image: objects from left to right, with boxes as shares of the image, and relations between their numbers."""

    def __init__(
        self, objects: Ragged, relations: Ragged, attributes: Ragged, per_image: Arrays, shared: Arrays
    ) -> None:
        self.objects = objects
        self.relations = relations
        self.attributes = attributes
        self.per_image = per_image  # "hide_labels" and, with pixels, "maps"
        self.shared = shared
        self.sizes = objects.counts

    def collate(self, examples: NDArray) -> Arrays:
        objects, first = self.objects.take(examples)
        counts = self.sizes[examples]
        owner = objects["owner"]
        place = np.arange(len(owner)) - first[owner]
        slots, mask = packed(owner, counts)

        # Each object is the subject of one pair with each other object of its image.
        others = counts[owner] - 1
        first_pair = np.cumsum(others) - others
        subject = np.repeat(np.arange(len(owner)), others)
        other = np.arange(len(subject)) - first_pair[subject]
        target = first[owner[subject]] + other + (other >= place[subject])

        relations, _ = self.relations.take(examples)
        gold_subject = relations["subject"] + first[relations["owner"]]
        gold_other = relations["object"] - (relations["object"] > relations["subject"])
        attributes, _ = self.attributes.take(examples)
        return {name: column[examples] for name, column in self.per_image.items()} | {
            "object_owner": owner,
            "object_name": objects["name"],
            "object_label": objects["label"],
            "object_box": objects["box"],
            "object_slots": slots,
            "object_mask": mask,
            "object_mirror": first[owner] + others - place,  # the objects from right to left
            "pair_subject": subject,
            "pair_object": target,
            "gold_pair": first_pair[gold_subject] + gold_other,
            "gold_predicate": relations["predicate"],
            "attribute_object": attributes["object"] + first[attributes["owner"]],
            "attribute": attributes["attribute"],
        }


def _size(boxes: Tensor) -> Tensor:
    return (boxes[:, 2:] - boxes[:, :2]).clamp(min=SMALLEST_SIDE)


def box_features(boxes: Tensor) -> Tensor:
    """[N, BOX_FEATURES]."""
    corners = 4 * boxes - 2
    centre = 2 * (boxes[:, :2] + boxes[:, 2:]) - 2
    log_size = _size(boxes).log()
    return torch.cat([corners, centre, log_size + 1.5, log_size.diff(dim=1)], dim=1)


def pair_features(a: Tensor, b: Tensor) -> Tensor:
    """Where the subject's box lies against the object's: [P, PAIR_FEATURES]."""
    size_a = _size(a)
    size_b = _size(b)
    area_a = size_a.prod(1, keepdim=True)
    area_b = size_b.prod(1, keepdim=True)
    overlap = torch.minimum(a[:, 2:], b[:, 2:]) - torch.maximum(a[:, :2], b[:, :2])  # below 0 where they lie apart
    shared = overlap.clamp(min=0).prod(1, keepdim=True)
    shift = a - b
    covers = torch.cat([shared / area_a, shared / area_b, shared / (area_a + area_b - shared)], dim=1)
    relative = [shift / size_a.repeat(1, 2), shift / size_b.repeat(1, 2), overlap / torch.minimum(size_a, size_b)]
    tamed = torch.cat(relative, dim=1).asinh()
    return torch.cat([3 * shift, tamed, 4 * overlap, (size_a / size_b).log(), 3 * covers, (shared > 0).float()], dim=1)


def union_boxes(a: Tensor, b: Tensor) -> Tensor:
    return torch.cat([torch.minimum(a[:, :2], b[:, :2]), torch.maximum(a[:, 2:], b[:, 2:])], dim=1)


def _cover(start: Tensor, end: Tensor, borders: Tensor) -> Tensor:
    """How much of each cell along one axis lies between a start and an end: [boxes, side]."""
    inside = torch.minimum(end[:, None], borders[1:]) - torch.maximum(start[:, None], borders[:-1])
    return inside.clamp(min=0) + SMALLEST_WEIGHT


def pooled(maps: Tensor, boxes: Tensor, owner: Tensor) -> Tensor:
    """The mean of each image's feature map [B, side, side, C] over each of its boxes."""
    borders = torch.linspace(0, 1, maps.shape[1] + 1, device=boxes.device)
    across = _cover(boxes[:, 0], boxes[:, 2], borders)
    down = _cover(boxes[:, 1], boxes[:, 3], borders)
    weights = (down[:, :, None] * across[:, None]).flatten(1)  # [boxes, G]
    weights = weights / weights.sum(1, keepdim=True)
    by_image = weights.split(torch.bincount(owner, minlength=len(maps)).tolist())
    return torch.cat([part @ cells for part, cells in zip(by_image, maps.flatten(1, 2).float(), strict=True)])
