"""Columns of every stored table. `views.py` turns their integer codes back into ids and names."""

import polars as pl

MAX_HOPS = 6

Text, Texts, Code, Real = pl.String(), pl.List(pl.String), pl.Int32(), pl.Float32()
Count, Flag, Time = pl.Int64(), pl.Boolean(), pl.Datetime("us")
BOX = {"x1": Real, "y1": Real, "x2": Real, "y2": Real}
SIZE = {"width": Real, "height": Real}
OBJECT = {"image": Text, "object_id": Text, "name": Text, "attributes": Texts, **BOX, "score": Real, "entity": Text}
RELATION = {"image": Text, "subject_id": Text, "predicate": Text, "object_id": Text, "score": Real}

SCHEMAS: dict[str, dict[str, pl.DataType]] = {
    "entities": {"code": Code, "entity": Text, "name": Text, "aliases": Texts},
    "relations": {"code": Code, "relation": Text},
    "facts": {"head": Code, "relation": Code, "tail": Code},
    "questions": {
        "question": Code,
        "question_id": Text,
        "text": Text,
        "paraphrase": Text,
        "answers": Texts,
        "image": Text,
        "categories": Texts,
        "folds": Texts,  # the source's own part, one entry per fold
        "entities": Texts,  # links that the source gives
        "choices": Texts,
        "decoys": Texts,  # the wrong choices, in the source's sets of three; for training only
        "gold_relations": Texts,  # for scoring evidence; never a model's input
    },
    "photos": {"image": Text, "caption": Text, "people": Texts, "part": Text, **SIZE},
    "gallery": {"file": Text, "entity": Text},
    "places": {"image": Text, "entity": Code, "position": Code, "out_of": Code, "source": Text, "score": Real},
    "faces": {"image": Text, **BOX, "entity": Text, "score": Real, "position": Code},
    "annotated_objects": OBJECT,
    "annotated_relations": RELATION,
    "given_detections": OBJECT | SIZE,
    "detections": OBJECT | SIZE,
    "image_features": {"image": Text, "features": pl.List(Real), "map": pl.Binary(), **SIZE},
    "scene_objects": OBJECT,
    "scene_relations": RELATION,
    "links": {
        "question": Code,
        "wording": Text,
        "entity": Code,
        "source": Text,
        "position": Code,
        "out_of": Code,
        "start": Code,  # the mention's characters in the question
        "end": Code,
        "score": Real,
    },
    "routes": {"seed": Code, "path": Count, "hops": Code, "inverse": Flag, "walk_count": Count, "listed": Count},
    "relation_paths": {"path": Count, "steps": pl.List(Code), "relations": Texts, "inverse": Flag},
    "walks": {"seed": Code, "path": Count, **{f"node{hop}": Code for hop in range(1, MAX_HOPS + 1)}},
    "rejects": {"file": Text, "line": Count, "reason": Text},
    "runs": {
        "run_id": Text,
        "model": Text,
        "split": Text,
        "fold": Code,
        "seed": Count,
        "wording": Text,
        "settings": Text,
        "data_version": Text,
        "seconds": Real,
        "created_at": Time,
    },
    "epochs": {"run_id": Text, "epoch": Code, "loss": Real, "validation": Real, "seconds": Real},
    "metrics": {
        "run_id": Text,
        "evaluation_id": Text,
        "data_version": Text,
        "part": Text,
        "metric": Text,
        "category": Text,
        "value": pl.Float64(),
        "questions": Count,
        "created_at": Time,
    },
    "predictions": {
        "run_id": Text,
        "evaluation_id": Text,
        "question_id": Text,
        "part": Text,
        "text": Text,
        "answer": Text,
        "answers": Texts,
        "probability": Real,
        "correct": Flag,
        "operator": Text,
        "evidence": pl.List(Texts),
        "attention": Text,
        "gold": Texts,
        "image": Text,
    },
}

# These outlive a rebuild; every other table is replaced by one.
RUN_TABLES = ("runs", "epochs", "metrics", "predictions")
_EMPTY = {table: pl.DataFrame(schema=schema) for table, schema in SCHEMAS.items()}


def conform(table: str, frame: pl.DataFrame | None = None) -> pl.DataFrame:
    """Give a frame the table's columns and types. Missing columns are null; no frame gives an empty table."""
    schema = SCHEMAS[table]
    if frame is None or frame.is_empty():
        return _EMPTY[table].clone()
    present = set(frame.columns)
    return frame.select(
        pl.col(name).cast(kind) if name in present else pl.lit(None, kind).alias(name) for name, kind in schema.items()
    )
