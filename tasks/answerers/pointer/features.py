"""What the pointer model sees of a link and of a reached entity. None of it says which entity it is."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hyperqa.tasks.answerers.pointer import scenes
from hyperqa.tasks.answerers.pointer.offer import Chunk, Offer
from hyperqa.tasks.graph.arrays import Columns, EntityCodes, Groups, RowNumbers, find, paired, places
from hyperqa.tasks.language.vectors import Vectors

MATCHES = len(scenes.MATCHES) + 3  # then how surely, how early and how late the entity is among a scene's labels
LINK_TAGS = 6
LINK_FEATURES = 5 + MATCHES
TAIL_FEATURES = 10 + 2 * MATCHES
_DEGREE, _NAMED, _PICTURED, _MATCHES = range(4)  # the columns of `Features._about`


def _matrix(*columns: NDArray, kind: type[np.generic] = np.float32) -> NDArray:
    blocks = [column[:, None] if column.ndim == 1 else column for column in columns]
    return np.concatenate(blocks, axis=1, dtype=kind, casting="unsafe")


class Features:
    def __init__(self, offer: Offer, vectors: Vectors, precedents: list[scenes.Precedent]) -> None:
        self.offer = offer
        self.in_scene = scenes.in_scenes(offer)
        links = offer.links
        self._matcher = scenes.SceneMatcher(offer, vectors, precedents) if self.in_scene.any() else None
        position = links["position"]
        keys = paired(links["question"], links["seed"])
        labelled = _matrix(links["score"].clip(0, 2), 1 / position.clip(1), 0.7 ** (links["out_of"] - position))
        ties = _matrix(links["named"], links["pictured"], labelled * links["concept"][:, None])
        each = Groups(keys)
        # How each question is tied to each of its entities, then a row for an entity that it is not tied to.
        self._ties = np.vstack([each.reduce(np.maximum, ties), np.zeros_like(ties[:1])])
        self._keys = keys[each.first]
        self._link_of_key = each.first

    def _about(self, question: RowNumbers, entity: EntityCodes) -> NDArray:
        ties = self._ties[find(paired(question, entity), self._keys)]
        alike = np.zeros((len(entity), len(scenes.MATCHES)), np.float32)
        if self._matcher and (inside := self.in_scene[question]).any():
            alike[inside] = self._matcher.matches(question[inside], entity[inside])
        return _matrix(np.log1p(self.offer.knowledge.graph.degree[entity]) / 4, ties[:, :2], alike, ties[:, 2:])

    @cached_property
    def _links(self) -> NDArray:
        return self._about(self.offer.links["question"], self.offer.links["seed"])

    def of_links(self) -> Columns:
        links = self.offer.links
        about = self._links
        place = links["position"]
        out_of = links["out_of"]
        start = links["start"]
        placed = (place > 0) & ~links["concept"]
        each = Groups(links["question"])
        mentioned = start >= 0
        # The place of the person whom the question names.
        anchor = each.reduce(np.minimum, np.where(placed & (about[:, _NAMED] > 0), place, np.inf))[each.of_row]
        mentions = Groups(links["question"][mentioned], start[mentioned])
        order = np.zeros_like(start)
        order[mentioned] = 1 + places(links["question"][mentioned][mentions.first])[mentions.of_row]
        tags = _matrix(
            links["source"],
            placed * place.clip(0, 8),
            placed * (out_of + 1 - place).clip(0, 8),
            placed * ((2 * place - out_of - 1).clip(-4, 4) + 5),
            placed * np.isfinite(anchor) * ((place - anchor).clip(-3, 3) + 4),
            order.clip(0, 4),
            kind=np.uint8,
        )
        length = np.log1p(links["end"] - start) / 2
        features = _matrix(links["score"] * ~links["pictured"], about[:, _DEGREE], length, about[:, _NAMED:])
        return {"tags": tags, "features": features}

    def of_tails(self, chunk: Chunk) -> NDArray:
        tails = chunk.tails
        each = Groups(chunk.tails["candidate"])
        entity = tails["entity"]
        walks = tails["walks"]
        question = chunk.candidates["question"][tails["candidate"]]
        seed = self.offer.reach.routes["seed"][tails["route"]]
        about = self._about(question, entity)
        link = self._link_of_key[find(paired(question, seed), self._keys)]
        return _matrix(
            entity == seed,
            entity == tails["previous"],
            tails["revisits"],
            np.log(walks),
            walks / each.reduce(np.maximum, walks)[each.of_row],
            np.log(each.sizes)[each.of_row] / 2,
            about[:, :_MATCHES],
            tails["revisits"] & (entity != seed),
            about[:, _MATCHES:],
            self._links[link, _MATCHES:],
        )
