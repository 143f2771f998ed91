"""Neural Motifs and its frequency baseline, from tables of boxes to scene graphs."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray

from hyperqa.models.batching import Ragged
from hyperqa.models.motifs import Frequency, Motifs, MotifsConfig, MotifsShape
from hyperqa.models.scene_batches import SceneExamples
from hyperqa.models.training import Ensemble, Network, Schedule, epochs_for, infer
from hyperqa.tasks.answerers.family import Fitted, Plan, Recipe
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.language.vectors import Vectors
from hyperqa.tasks.vision.boxes import BOX
from hyperqa.tasks.vision.scenes.people import PERSON
from hyperqa.tasks.vision.scenes.pixels import CHANNELS, image_arrays

MAX_OBJECTS = 64
MAX_LABELS = 1000
MAX_PREDICATES = 200
MAX_ATTRIBUTES = 200
MIN_PAIRS = 3  # of two labels, for them to have frequencies of their own
# How many pairs' weight a fallback has: what is usual overall, for one label; what is usual for its labels, for a pair.
SIDE_SMOOTHING = 20
BIAS_SMOOTHING = 100
ATTRIBUTE_FROM = 0.5
IMAGES_PER_BATCH = 16
col = pl.col


@dataclass(frozen=True)
class Scenes:
    """Graphs of some images. `objects` has each image's `width` and `height`."""

    objects: pl.DataFrame
    relations: pl.DataFrame

    @classmethod
    def of(cls, objects: pl.DataFrame, relations: pl.DataFrame, sizes: pl.DataFrame) -> Self:
        """Objects without a box are left out. Where an image's size is unknown, its boxes' extent stands in."""
        sizes = sizes["image", "width", "height"].drop_nulls().unique("image")
        objects = objects.drop_nulls(BOX).join(sizes, on="image", how="left", maintain_order="left")
        extents = (
            col(side).fill_null(col(edge).max().over("image")).clip(1)
            for side, edge in (("width", "x2"), ("height", "y2"))
        )
        return cls(objects.with_columns(extents), relations)

    def only(self, images: pl.Series) -> Self:
        return type(self)(
            *(frame.filter(col("image").is_in(images.implode())) for frame in (self.objects, self.relations))
        )

    def with_plain_people(self, share: float) -> Self:
        drawn = pl.Series(np.random.default_rng(0).random(len(self.objects)) < share)
        name = pl.when(drawn & self.objects["name"].str.contains(PERSON)).then(pl.lit("person")).otherwise("name")
        return type(self)(self.objects.with_columns(name=name), self.relations)

    @cached_property
    def ordered(self) -> pl.DataFrame:
        """The surest and then largest MAX_OBJECTS of each image, numbered from the left."""
        area = (col("x2") - col("x1")) * (col("y2") - col("y1"))
        kept = self.objects.sort("score", area, "object_id", descending=True)
        kept = kept.filter(pl.int_range(pl.len()).over("image") < MAX_OBJECTS)
        from_left = kept.sort("image", col("x1") + col("x2"), *BOX, "name", "object_id")
        return from_left.with_columns(number=col("image").rle_id(), place=pl.int_range(pl.len()).over("image"))

    @cached_property
    def triples(self) -> pl.DataFrame:
        """Relations between two different ordered objects, with both ends' places and names."""
        rows = (
            self.relations["image", "subject_id", "predicate", "object_id"]
            .unique()
            .filter(col("subject_id") != col("object_id"))
        )
        for end in ("subject", "object"):
            ends = self.ordered.select("image", **{f"{end}_id": "object_id", end: "place", f"{end}_name": "name"})
            rows = rows.join(ends, on=["image", f"{end}_id"])
        rows = rows.join(self.ordered["image", "number"].unique(), on="image")
        return rows.sort("number", "subject", "object", "predicate")


def _commonest(labels: pl.Series, most: int) -> list[str]:
    counts = labels.drop_nulls().alias("label").value_counts().sort("count", "label", descending=[True, False])
    return counts["label"].head(most).to_list()


def _coded(column: str, labels: list[str]) -> pl.Expr:
    return col(column).cast(pl.Enum(labels), strict=False).to_physical().cast(pl.Int64)


def _runners_up(totals: NDArray, best: NDArray, image: NDArray, count: int) -> NDArray:
    """Each image's highest `totals` [pairs, predicates] but for each pair's `best`, as [2, n]: pair and predicate."""
    others = np.ones(totals.shape, bool)
    others[np.arange(len(best)), best] = False
    cells = [np.empty(0, np.int64)]
    for number in np.unique(image):
        own = np.flatnonzero(others & (image == number)[:, None])
        cells.append(own[np.argsort(-totals.flat[own], kind="stable")[:count]])
    return np.array(np.divmod(np.concatenate(cells), totals.shape[1]))


class MotifsFamily(Recipe):
    task = "scenes"

    @classmethod
    def fit(cls, knowledge: Knowledge, train: Scenes, validation: Scenes, plan: Plan) -> Fitted:
        train = train.with_plain_people(float(plan.config.get("person_dropout", 0)))
        family = cls.learn(plan.config, knowledge, train, plan.vectors)
        examples = family.examples(knowledge, train)
        held_out = family.examples(knowledge, validation, hide_labels=True) if len(validation.objects) else None
        return family.trained(examples, held_out, family.schedule(len(examples)), plan)

    @classmethod
    def learn(cls, config: dict[str, Any], knowledge: Knowledge, train: Scenes, vectors: Vectors) -> Self:
        objects = train.ordered
        triples = train.triples
        labels = _commonest(objects["name"], MAX_LABELS)
        predicates = _commonest(triples["predicate"], MAX_PREDICATES)
        present = objects.group_by("image", label=_coded("name", labels)).len().drop_nulls()
        together = present.join(present, on="image", suffix="2").group_by("label", "label2")
        pairs = together.agg(
            count=(col("len") * (col("len2") - (col("label") == col("label2")))).sum().cast(pl.Int64),
            predicate=pl.lit(0, pl.Int64),
        )
        related = triples.group_by(
            label=_coded("subject_name", labels),
            label2=_coded("object_name", labels),
            predicate=_coded("predicate", predicates) + 1,
        )
        counts = pl.concat([pairs, related.agg(count=pl.len().cast(pl.Int64)).drop_nulls()], how="diagonal")
        settings = MotifsConfig(**config)
        vocabulary = {
            "labels": labels,
            "predicates": predicates,
            "attributes": _commonest(objects["attributes"].explode(), MAX_ATTRIBUTES),
            "pixels": settings.pixels and len(knowledge["image_features"]) > 0,
            # Predicate 0 counts all pairs.
            "counts": counts["label", "label2", "predicate", "count"].sort(pl.all()).rows(),
        }
        return cls(asdict(settings), vocabulary, vectors)

    def schedule(self, examples: int) -> Schedule:
        epochs = epochs_for(examples, passes=24_000, least=4, most=30)
        return Schedule(epochs, IMAGES_PER_BATCH, learning_rate=2e-3, weight_decay=0.05)

    def _frequency(self, smoothing: float) -> Frequency:
        """A pair of labels seldom seen falls back on what is usual for its subject and for its object."""
        labels = len(self.vocabulary["labels"])
        width = len(self.vocabulary["predicates"]) + 1
        subject, target, predicate, count = np.array(self.vocabulary["counts"], np.int64).reshape(-1, 4).T
        pairs, pair = np.unique(subject * labels + target, return_inverse=True)
        table = np.zeros((len(pairs), width))
        table[pair, predicate] = count
        table[:, 0] = (table[:, 0] - table[:, 1:].sum(1)).clip(0)
        overall = (table.sum(0) + 1) / (table.sum() + width)
        sides = np.zeros((2, labels, width))
        for side, label in zip(sides, np.divmod(pairs, labels), strict=True):
            np.add.at(side, label, table)
        sides = (sides + SIDE_SMOOTHING * overall) / (sides.sum(-1, keepdims=True) + SIDE_SMOOTHING)
        usual = np.sqrt(sides[0, pairs // labels] * sides[1, pairs % labels])
        own = table.sum(1) >= MIN_PAIRS
        table = np.vstack([sides[0], (table + smoothing * usual)[own]])
        rows = np.repeat(np.arange(labels), labels)
        rows[pairs[own]] = labels + np.arange(own.sum())
        log_shares = np.log(table / table.sum(1, keepdims=True))
        return Frequency(torch.from_numpy(rows.reshape(labels, labels)), torch.from_numpy(log_shares).float())

    def network(self) -> Network:
        known = self.vocabulary
        config = MotifsConfig(**self.config)
        shape = MotifsShape(
            dimension=self.vectors.dimension,
            labels=len(known["labels"]),
            predicates=len(known["predicates"]) + 1,
            attributes=len(known["attributes"]),
            channels=CHANNELS if known["pixels"] else 0,
        )
        members = [Motifs(config, shape, self._frequency(BIAS_SMOOTHING)) for _ in range(config.members)]
        return Ensemble(members, "predicates")

    def examples(self, knowledge: Knowledge, scenes: Scenes, *, hide_labels: bool = False) -> SceneExamples:
        known = self.vocabulary
        objects = scenes.ordered
        images = objects["image"].unique(maintain_order=True)
        names = objects["name"].unique().sort().to_list()
        name_vectors = self.vectors.embed(names)
        label_vectors = self.vectors.embed(known["labels"])
        # Frequencies are kept by training label, so another name takes those of the nearest one.
        nearest = (name_vectors @ label_vectors.T).argmax(1)
        exact = {label: row for row, label in enumerate(known["labels"])}
        label_of = np.array([exact.get(name, guess) for name, guess in zip(names, nearest, strict=True)], np.int64)
        name = objects.select(_coded("name", names)).to_series().to_numpy()
        boxes = objects.select(
            (col(edge) / col(side)).clip(0, 1) for edge, side in zip(BOX, ("width", "height") * 2, strict=True)
        )
        triples = scenes.triples.with_columns(_coded("predicate", known["predicates"]) + 1).drop_nulls("predicate")
        attributes = (
            objects.explode("attributes")
            .select("number", object="place", attribute=_coded("attributes", known["attributes"]))
            .drop_nulls()
        )

        def rows(frame: pl.DataFrame, **columns: np.ndarray) -> Ragged:
            return Ragged(np.bincount(frame["number"].to_numpy(), minlength=len(images)), columns)

        return SceneExamples(
            rows(objects, name=name, label=label_of[name], box=boxes.to_numpy(order="c").astype(np.float32)),
            rows(triples, **{column: triples[column].to_numpy() for column in ("subject", "object", "predicate")}),
            rows(attributes, **{column: attributes[column].to_numpy() for column in ("object", "attribute")}),
            {"hide_labels": np.full(len(images), hide_labels)}
            | ({"maps": image_arrays(knowledge, images, "map")} if known["pixels"] else {}),
            {"name_vectors": name_vectors, "label_vectors": label_vectors},
        )

    def generate(
        self,
        network: Network,
        knowledge: Knowledge,
        scenes: Scenes,
        *,
        relabel: bool,
        floor: float = 0.0,
        runners_up: int = 0,
    ) -> Scenes:
        """Each ordered pair's best predicate, where its `score` passes `floor`, and each image's `runners_up` likeliest
        other triples. With pixels, `relabel` names the objects anew.
        """
        known = self.vocabulary
        objects = scenes.ordered
        relabel = relabel and known["pixels"]
        examples = self.examples(knowledge, Scenes(scenes.objects, scenes.relations.clear()), hide_labels=relabel)
        labels = np.zeros(len(objects), np.int64)
        sureness = np.ones(len(objects), np.float32)
        given_scores = objects["score"].fill_null(1).to_numpy()
        attributes: list[list[str]] = [[] for _ in range(len(objects))]
        pairs = [
            pl.DataFrame(schema={"subject": pl.Int64, "object": pl.Int64, "predicate": pl.Int64, "score": pl.Float32})
        ]
        for chosen, output in infer(network, examples, IMAGES_PER_BATCH):
            rows, owner, _ = examples.objects.locate(chosen)
            found = {name: tensor.cpu().numpy() for name, tensor in output.items()}
            labels[rows] = found["labels"]
            sureness[rows] = found["sureness"]
            for row, attribute in np.argwhere(found["attributes"] > ATTRIBUTE_FROM) if "attributes" in found else ():
                attributes[rows[row]].append(known["attributes"][attribute])
            chances = found["predicates"][:, 1:]
            subject = rows[found["pair_subject"]]
            target = rows[found["pair_object"]]
            pair = np.arange(len(chances))
            predicate = chances.argmax(1)
            if runners_up:
                sure = given_scores[rows] * found["sureness"]
                totals = chances * (sure[found["pair_subject"]] * sure[found["pair_object"]])[:, None]
                more = _runners_up(totals, predicate, owner[found["pair_subject"]], runners_up)
                pair, predicate = np.concatenate([[pair, predicate], more], axis=1)
            columns = (subject[pair], target[pair], predicate, chances[pair, predicate])
            pairs.append(pl.DataFrame(columns, schema=pairs[0].schema, orient="col").filter(col("score") > floor))
        objects = objects.with_columns(
            score=col("score").fill_null(1) * sureness, attributes=pl.Series(attributes, dtype=pl.List(pl.String))
        )
        if relabel:
            objects = objects.with_columns(name=pl.Series(known["labels"]).gather(labels))
        edges = pl.concat(pairs).sort("subject", "object")
        relations = edges.select(
            "score",
            image=objects["image"].gather(edges["subject"]),
            subject_id=objects["object_id"].gather(edges["subject"]),
            predicate=pl.Series(known["predicates"]).gather(edges["predicate"]),
            object_id=objects["object_id"].gather(edges["object"]),
        )
        return Scenes(objects, relations)


class FrequencyFamily(MotifsFamily):
    def schedule(self, examples: int) -> Schedule:
        return Schedule(0, IMAGES_PER_BATCH, 0.0)

    def network(self) -> Network:
        return self._frequency(smoothing=1)
