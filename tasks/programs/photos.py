"""Photos and their scenes as more nodes and relations, numbered after those of the knowledge base.

    photo  ─shows→ person     ─contains→ object     ─taken→ date     ─caption→ text
    figure ─seen in→ photo    ─depicts→ object, and person           ─holding, on, ...→ figure

An *object* is a label, such as cup, that all photos share. A *figure* is one thing in one photo, so a step between
figures never leaves its photo or mixes up two people. It bears its person's name, or else its label.
"""

from functools import cached_property

import numpy as np
import polars as pl

from hyperqa.tasks.graph.edges import Graph
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.language.values import parse_date
from hyperqa.tasks.programs.nodes import Code, Step, forward_step, relation_of
from hyperqa.tasks.programs.steps import Stepper

PHOTO, OBJECT, FIGURE = "photo", "object", "figure"
DATE, TEXT = "date", "text"
FIXED_RELATIONS = {  # with their value types
    "shows": "entity",
    "contains": "entity",
    "taken": DATE,
    "caption": TEXT,
    "seen in": "entity",
    "depicts": "entity",
}
TABLES = ("photos", "places", "scene_objects")
col = pl.col


def has_photos(knowledge: Knowledge) -> bool:
    return any(len(knowledge[table]) for table in TABLES)


def _figure_key(object_id: str) -> pl.Expr:
    return pl.concat_str(object_id, pl.lit(" in "), "image")


def _extended(known: list[str], found: pl.Series) -> list[str]:
    return known + sorted(set(found.drop_nulls().unique()) - set(known))


class Photos:
    """The objects and predicates of `earlier` keep their numbers, so that a trained model reads a new photo."""

    def __init__(self, knowledge: Knowledge, earlier: "Photos | None" = None) -> None:
        self.knowledge = knowledge
        self.first_code = len(knowledge.graph.degree)
        first_relation = len(knowledge["relations"])
        self.labels: list[str] = _extended(earlier.labels if earlier else [], knowledge["scene_objects"]["name"])
        predicates = _extended(list(earlier.predicates) if earlier else [], knowledge["scene_relations"]["predicate"])
        self.relations = [*FIXED_RELATIONS, *predicates]
        self.value_types = [*FIXED_RELATIONS.values(), *["entity"] * len(predicates)]
        steps = [forward_step(first_relation + number) for number in range(len(self.relations))]
        self.shows, self.contains, self.taken, self.caption, self.seen_in, self.depicts, *between_figures = steps
        self.predicates: dict[str, Step] = dict(zip(predicates, between_figures, strict=True))

    @cached_property
    def _described(self) -> pl.DataFrame:
        day = col("taken").str.head(len("2000-01-01")).str.to_date("%Y-%m-%d", strict=False).cast(pl.String)
        return self.knowledge["photos"].select("image", "caption", taken=day)

    @cached_property
    def figures(self) -> pl.DataFrame:
        """Rows of `scene_objects`, the surest first, with `key` and their `person` and `person_name`."""
        objects = self.knowledge["scene_objects"].drop_nulls(["name", "object_id"])
        people = self.knowledge["entities"].filter(col("entity").is_in(objects["entity"].drop_nulls().implode()))
        figures = objects.join(people.select("entity", person="code", person_name="name"), on="entity", how="left")
        figures = figures.with_columns(col("score").fill_null(1), key=_figure_key("object_id"))
        return figures.sort("score", "key", descending=[True, False]).unique("key", keep="first", maintain_order=True)

    @cached_property
    def nodes(self) -> pl.DataFrame:
        """(code, kind, key, name). A key is unique within its kind."""
        images = pl.concat([self.knowledge[table]["image"] for table in TABLES])
        keys = {
            OBJECT: pl.Series(self.labels, dtype=pl.String),
            PHOTO: images.drop_nulls().unique().sort(),
            DATE: self._described["taken"].drop_nulls().unique().sort(),
            TEXT: self._described["caption"].drop_nulls().unique().sort(),
        }
        parts = [key.to_frame("key").select("key", name="key", kind=pl.lit(kind)) for kind, key in keys.items()]
        parts.append(self.figures.select("key", name=pl.coalesce("person_name", "name"), kind=pl.lit(FIGURE)))
        return pl.concat(parts).with_row_index("code", self.first_code).cast({"code": pl.Int32})

    def _of_kind(self, kind: str) -> pl.DataFrame:
        return self.nodes.filter(kind=kind)

    def codes(self, kind: str) -> dict[str, Code]:
        return dict(self._of_kind(kind)["key", "code"].iter_rows())

    def _coded(self, kind: str, key: pl.Expr) -> pl.Expr:
        nodes = self._of_kind(kind)
        return key.replace_strict(nodes["key"], nodes["code"], default=None, return_dtype=pl.Int32)

    @cached_property
    def scored_facts(self) -> pl.DataFrame:
        """(head, relation, tail, score). A figure's own score is in `figures`, and in none of its facts."""

        def facts(rows: pl.DataFrame, head: pl.Expr, step: Step, tail: pl.Expr, scored: bool = False) -> pl.DataFrame:
            score = col("score") if scored else pl.lit(1, pl.Float32)
            columns = {"head": head, "relation": pl.lit(relation_of(step), pl.Int32), "tail": tail, "score": score}
            return rows.with_columns(**columns).select(*columns)

        photo = self._coded(PHOTO, col("image"))
        label = self._coded(OBJECT, col("name"))
        figure = self._coded(FIGURE, col("key"))
        relations = {predicate: relation_of(step) for predicate, step in self.predicates.items()}
        between_figures = self.knowledge["scene_relations"].select(
            head=self._coded(FIGURE, _figure_key("subject_id")),
            relation=col("predicate").replace_strict(relations, default=None, return_dtype=pl.Int32),
            tail=self._coded(FIGURE, _figure_key("object_id")),
            score="score",
        )
        parts = [
            facts(self.knowledge["places"], photo, self.shows, col("entity"), scored=True),
            facts(self.figures, photo, self.contains, label, scored=True),
            facts(self._described, photo, self.taken, self._coded(DATE, col("taken"))),
            facts(self._described, photo, self.caption, self._coded(TEXT, col("caption"))),
            facts(self.figures, figure, self.seen_in, photo),
            facts(self.figures, figure, self.depicts, label),
            facts(self.figures, figure, self.depicts, col("person")),
            between_figures,
        ]
        whole = pl.concat(parts).with_columns(col("score").fill_null(1)).drop_nulls()
        return whole.group_by("head", "relation", "tail").agg(col("score").max()).sort("head", "relation", "tail")

    @cached_property
    def facts(self) -> pl.DataFrame:
        return self.scored_facts.drop("score")

    @cached_property
    def stepper(self) -> Stepper:
        relations = [*self.knowledge["relations"]["relation"], *self.relations]
        return Stepper(Graph.of(self.facts, relations, self.first_code + len(self.nodes)))

    @cached_property
    def classes(self) -> pl.DataFrame:
        classed = self.nodes.filter(col("kind").is_in((PHOTO, OBJECT, FIGURE)))
        return classed.select(col("code").alias("entity"), col("kind").alias("class"), inferred=pl.lit(False))

    @cached_property
    def dates(self) -> tuple[np.ndarray, np.ndarray]:
        """The nodes that are days, and their values."""
        days = self._of_kind(DATE)
        values = np.array([date.exact if (date := parse_date(day)) else np.nan for day in days["key"]], float)
        return days["code"].to_numpy()[~np.isnan(values)], values[~np.isnan(values)]

    @cached_property
    def fact_scores(self) -> dict[tuple[Code, int, Code], float]:
        """By head, relation and tail, for the facts that are in any doubt."""
        doubtful = self.scored_facts.filter(col("score") < 1)
        return {(head, relation, tail): score for head, relation, tail, score in doubtful.iter_rows()}

    def figure(self, code: Code) -> dict | None:
        """A figure's row of `figures`. Any other node has none."""
        row = code - (self.first_code + len(self.nodes) - len(self.figures))
        return self.figures.row(row, named=True) if row >= 0 else None

    @cached_property
    def images(self) -> dict[str, Code]:
        return self.codes(PHOTO)
