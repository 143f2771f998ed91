"""What a page shows of a knowledge base besides answers: names, classes, relations, facts, photos and strangers."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from hyperqa.tasks.building.photos import unchanged_photos
from hyperqa.tasks.experiments.runs import open_knowledge
from hyperqa.tasks.graph.names import FUNCTION_WORDS
from hyperqa.tasks.language.text import WORD, name_key
from hyperqa.tasks.report.photos import Shown, as_address, shown_photos
from hyperqa.tasks.vision.boxes import BOX
from hyperqa.tasks.vision.images import BadImage, open_photo
from hyperqa.warehouse import UserError, Warehouse
from hyperqa.warehouse.manifest import Manifest

COMPLETIONS = 8
PAGE = 50  # of members or facts
GROUPS_PER_PAGE = 12
FACES_PER_GROUP = 4
PHOTO_SIDE = 1000
FACE_SIDE = 128
_MOST_WORDS_COMPLETED = 6
_LEAST_LETTERS = 2
_FACE_MARGIN = 0.25
Row = dict[str, Any]
col = pl.col


def _face(path: Path, box: tuple[float, ...]) -> str | None:
    try:
        photo = open_photo(path, PHOTO_SIDE)
    except BadImage:
        return None
    corners = np.reshape(box, (2, 2)) / photo.scale
    reach = (0.5 + _FACE_MARGIN) * np.ptp(corners, axis=0).max() + 1
    (left, top), (right, bottom) = (corners.mean(axis=0) + np.array([[-reach], [reach]])).clip(0).astype(int)
    return as_address(photo.pixels[top:bottom, left:right], FACE_SIDE)


class Shelf:
    """One commit. It needs no model."""

    def __init__(self, store: Warehouse, manifest: Manifest) -> None:
        self.manifest = manifest
        self.knowledge = open_knowledge(store, manifest)

    def completions(self, text: str) -> list[Row]:
        """Names that the text's last words could begin, each with those words as `typed`. The longest match leads."""
        found: dict[str, str] = {}
        for word in list(WORD.finditer(text))[-_MOST_WORDS_COMPLETED:]:
            typed = text[word.start() :]
            key = name_key(typed)
            if len(key) >= _LEAST_LETTERS and key not in FUNCTION_WORDS and not found:
                entities = self.knowledge.entity_rows(self.knowledge.names.completing(key, 2 * COMPLETIONS))
                found = dict.fromkeys(entities.filter(~col("literal").fill_null(False))["name"], typed)
        return [{"name": name, "typed": typed} for name, typed in found.items()][:COMPLETIONS]

    @cached_property
    def schema(self) -> Row:
        classes = self.knowledge["classes"].group_by("class").agg(members=pl.len())
        relations = self.knowledge["relations"].drop("code").filter(col("facts") > 0)
        return {
            "classes": classes.sort("members", "class", descending=[True, False]).to_dicts(),
            "relations": relations.sort("facts", "relation", descending=[True, False]).to_dicts(),
        }

    def members(self, name: str, start: int) -> Row:
        """Those with the most facts first."""
        codes = self.knowledge.members(name)
        if not len(codes):
            raise UserError(f"There is no class {name!r}.")
        ranked = codes[np.argsort(-self.knowledge.graph.degree[codes], kind="stable")]
        members = self.knowledge.entity_rows(ranked[start : start + PAGE])["entity", "name"]
        return {"total": len(codes), "members": members.to_dicts()}

    def facts(self, entity: str | None, relation: str | None, start: int) -> Row:
        """An entity's own facts come before those that point at it."""
        facts, relations = self.knowledge["facts"], self.knowledge["relations"]["relation"]
        if relation is not None:
            if (number := relations.index_of(relation)) is None:
                raise UserError(f"There is no relation {relation!r}.")
            facts = facts.filter(relation=number)
        if entity is not None:
            if (code := self.knowledge.names.with_id(entity)) is None:
                raise UserError(f"No entity has the id {entity!r}.")
            facts = pl.concat([facts.filter(head=code), facts.filter(col("head") != code, tail=code)])
        page = facts.slice(start, PAGE)
        heads, tails = (self.knowledge.entity_rows(page[end]) for end in ("head", "tail"))
        shown = {
            "head": heads["entity"],
            "head_name": heads["name"],
            "relation": relations.gather(page["relation"]),
            "tail": tails["entity"],
            "tail_name": tails["name"],
        }
        return {"total": len(facts), "facts": pl.DataFrame(shown).to_dicts()}

    def photos(self, images: list[str]) -> list[Shown]:
        """Those of the names that are photos. Pixels come only from files that still hold what the build saw."""
        stored = self.knowledge["photos"]["image"]
        known = [image for image in dict.fromkeys(images) if image in stored]
        if not known:
            return []
        return shown_photos(self.knowledge, known, unchanged_photos(self.knowledge, self.manifest, known), PHOTO_SIDE)

    def strangers(self, start: int) -> Row:
        """Groups of unknown faces, the largest first, each with a few of its faces."""
        faces = self.knowledge["faces"].drop_nulls("group").sort(col("x1") - col("x2"), maintain_order=True)
        groups = faces.group_by("group").agg(
            count=pl.len(), faces=pl.struct("image", "face", *BOX).head(FACES_PER_GROUP)
        )
        page = groups.sort("count", "group", descending=[True, False]).slice(start, GROUPS_PER_PAGE).to_dicts()
        shown = [face for group in page for face in group["faces"]]
        paths = unchanged_photos(self.knowledge, self.manifest, {face["image"] for face in shown}) if shown else {}
        for face in shown:
            box = tuple(face.pop(corner) for corner in BOX)
            face["src"] = _face(paths[face["image"]], box) if face["image"] in paths else None
        return {"total": len(groups), "groups": page}
