"""The stage graph of a build, written once for Prefect and for in-process runs."""

import polars as pl

from hyperqa.tasks.building import photo_stages, reading, walking
from hyperqa.tasks.building.stage import Build, Output, Stage
from hyperqa.tasks.graph import indexes
from hyperqa.tasks.graph.knowledge import GRAPH, Knowledge
from hyperqa.tasks.linking.links import WORDINGS, link_questions


def _link(build: Build, tables: Knowledge) -> Output:
    questions = tables["questions"]
    parts = []
    for wording, column in WORDINGS.items():
        worded = questions.with_columns(text=pl.col(column)).drop_nulls("text")
        links = link_questions(tables, worded, tables["places"], tables["scene_objects"])
        parts.append(links.with_columns(wording=pl.lit(wording)))
    linked = parts[0]["question"].n_unique() / len(questions) if len(questions) else None
    return build.written({"linked": linked}, links=pl.concat(parts))


def _index(_: Build, tables: Knowledge) -> Output:
    return Output({"indexes": tables.write_indexes()})


STAGES = (
    Stage("read", (), (), reading.source_content, reading.read, 2),
    Stage("index", ("read",), GRAPH, lambda *_: indexes.LAYOUT, _index),
    *photo_stages.STAGES,
    Stage(
        "link",
        ("read", "people", "scenes"),
        (*GRAPH, "questions", "places", "scene_objects"),
        lambda *_: None,
        _link,
        2,
    ),
    Stage(
        "walk",
        ("read", "people", "link"),
        (*GRAPH, "questions", "places", "links"),
        walking.walk_settings,
        walking.walk,
        3,
    ),
)
