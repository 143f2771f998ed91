"""Columns of every stored table, as SQL types. `views.py` turns their integer codes back into ids and names.

A new table or column needs no migration: where an older file lacks it, it reads as empty or null.
"""

MAX_HOPS = 6

Text = "VARCHAR"
Texts = "VARCHAR[]"
Code = "INTEGER"
Count = "BIGINT"
Real = "FLOAT"
Double = "DOUBLE"
Flag = "BOOLEAN"
Time = "TIMESTAMP"
Bytes = "BLOB"

BOX = {"x1": Real, "y1": Real, "x2": Real, "y2": Real}
SIZE = {"width": Real, "height": Real}
OBJECT = {"image": Text, "object_id": Text, "name": Text, "attributes": Texts, **BOX, "score": Real, "entity": Text}
RELATION = {"image": Text, "subject_id": Text, "predicate": Text, "object_id": Text, "score": Real}

COLUMNS: dict[str, dict[str, str]] = {
    "entities": {"code": Code, "entity": Text, "name": Text, "aliases": Texts, "literal": Flag},
    "relations": {
        "code": Code,
        "relation": Text,
        "value_type": Text,  # entity, number, date, boolean or text
        "unit": Text,
        "facts": Count,
        "head_classes": Texts,  # the commonest first
        "tail_classes": Texts,
    },
    "facts": {"head": Code, "relation": Code, "tail": Code},
    "qualifiers": {"head": Code, "relation": Code, "tail": Code, "qualifier": Text, "value": Text},
    "values": {"relation": Code, "tail": Code, "value": Double, "dated": Flag},  # `dated`: written as a date
    "classes": {"entity": Code, "class": Text, "inferred": Flag},
    "glossary": {"term": Text, "aliases": Texts},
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
    "photos": {
        "image": Text,
        "caption": Text,
        "people": Texts,
        "part": Text,
        **SIZE,
        "taken": Text,
        "file": Text,
        "digest": Text,
    },
    "gallery": {"file": Text, "entity": Text},
    "places": {"image": Text, "entity": Code, "position": Code, "out_of": Code, "source": Text, "score": Real},
    "faces": {
        "image": Text,
        **BOX,
        "entity": Text,
        "score": Real,
        "position": Code,
        "face": Code,
        "group": Code,
        "source": Text,
    },
    "face_names": {
        "naming": Code,
        "entity": Text,
        "name": Text,
        "image": Text,
        "digest": Text,
        "face": Code,
        **BOX,
        "group": Code,
        "created_at": Time,
    },
    "taught": {
        "teaching": Code,
        "text": Text,
        "answers": Texts,
        "image": Text,
        "digest": Text,
        "entities": Texts,  # the ids of those whom the question or an answer names, for `forget`
        "created_at": Time,
    },
    "annotated_objects": OBJECT,
    "annotated_relations": RELATION,
    "given_detections": OBJECT | SIZE,
    "detections": OBJECT | SIZE,
    "image_features": {"image": Text, "features": f"{Real}[]", "map": Bytes, **SIZE},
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
    "relation_paths": {"path": Count, "steps": f"{Code}[]", "relations": Texts, "inverse": Flag},
    "walks": {"seed": Code, "path": Count, **{f"node{hop}": Code for hop in range(1, MAX_HOPS + 1)}},
    "deferred_seeds": {"seed": Code},  # their routes and walks are not stored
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
        "value": Double,
        "questions": Count,
        "created_at": Time,
        "low": Double,  # the 95% interval of `value`
        "high": Double,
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
        "evidence": f"{Texts}[]",
        "attention": Text,
        "gold": Texts,
        "image": Text,
        "reading": Text,
        "sql": Text,
        "unsure": Flag,
        "reason": Text,
        "digest": Text,  # of the photo, as it was when the question was scored
    },
    "practice_questions": {"run_id": Text, "text": Text, "reading": Text},
}

# These outlive a rebuild; every other table is replaced by one.
RUN_TABLES = ("runs", "epochs", "metrics", "predictions", "practice_questions")
TAUGHT_TABLES = ("face_names", "taught")  # what a user taught
