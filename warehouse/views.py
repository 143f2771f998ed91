"""The SQL that users see: names and plain ids over the integer-coded tables in schema `stored`."""

import glob
from pathlib import Path

from hyperqa.warehouse import deferred
from hyperqa.warehouse.columns import COLUMNS
from hyperqa.warehouse.manifest import Manifest

UNCODED = (
    "photos",
    "gallery",
    "faces",
    "face_names",
    "taught",
    "annotated_objects",
    "annotated_relations",
    "detections",
    "scene_objects",
    "scene_relations",
    "rejects",
    "runs",
    "epochs",
    "metrics",
    "predictions",
    "practice_questions",
    "glossary",
)

_NOT_MIGRATED = "This warehouse is of format version 1. Run `hyperqa sql` on it once, then connect again."

_LINKS = """
    SELECT q.question_id, e.entity, l.source, l.position, e.name, l.score,
           substr(q.{text}, l.start + 1, l."end" - l.start) AS mention
    FROM stored.links l JOIN stored.questions q USING (question) JOIN stored.entities e ON e.code = l.entity
    WHERE l.wording = '{wording}'"""

_SPATIAL = """
    WITH person AS (
        SELECT p.image, p.position, p.out_of, p.score, e.entity, e.name
        FROM stored.places p JOIN stored.entities e ON e.code = p.entity)
    SELECT entity AS seed, 1 AS hops, [name, 'place from left', position || ' of ' || out_of] AS nodes,
           NULL::VARCHAR AS tail, 'spatial' AS kind, image, false AS cut, score
    FROM person
    UNION ALL
    SELECT a.entity, 1, [a.name, if(a.position < b.position, 'next on the right', 'next on the left'), b.name],
           b.entity, 'spatial', a.image, false, least(a.score, b.score)
    FROM person a JOIN person b ON a.image = b.image AND abs(a.position - b.position) = 1"""

_SCENE = """
    WITH object AS (
        SELECT o.image, o.object_id, o.entity, coalesce(e.name, o.name) AS name, coalesce(o.score, 1) AS score
        FROM stored.scene_objects o LEFT JOIN stored.entities e USING (entity))
    SELECT s.entity, 1, [s.name, r.predicate, o.name], o.entity, 'scene', r.image, false,
           coalesce(r.score, 1) * s.score * o.score
    FROM stored.scene_relations r JOIN object s ON s.image = r.image AND s.object_id = r.subject_id
    JOIN object o ON o.image = r.image AND o.object_id = r.object_id"""

_NGRAMS = """
    SELECT question_id, position, words[position:position + 2] AS nodes
    FROM (SELECT question_id, words, unnest(range(1, greatest(len(words) - 1, 2))) AS position
          FROM (SELECT question_id, regexp_extract_all(text, '[\\pL\\pM\\pN_]+') AS words FROM stored.questions))"""


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _hyperedges(depth: int) -> str:
    hops = range(1, depth + 1)
    joins = " ".join(f"LEFT JOIN stored.entities n{hop} ON n{hop}.code = w.node{hop}" for hop in hops)
    nodes = ", ".join(f"p.relations[{hop}], n{hop}.name" for hop in hops)
    return f"""
        SELECT s.entity AS seed, len(p.steps)::INTEGER AS hops, [s.name, {nodes}][:2 * len(p.steps) + 1] AS nodes,
               coalesce({", ".join(f"n{hop}.entity" for hop in reversed(hops))}) AS tail,
               if(p.inverse, 'inverse', 'walk') AS kind, NULL::VARCHAR AS image, c.seed IS NOT NULL AS cut,
               1::FLOAT AS score
        FROM stored.walks w JOIN stored.entities s ON s.code = w.seed JOIN stored.relation_paths p USING (path) {joins}
        LEFT JOIN (SELECT DISTINCT seed FROM stored.routes WHERE listed < walk_count) c ON c.seed = w.seed"""


def _paths(length: int) -> str:
    """Open each stored route into its tails, so that `paths` is complete even where no table could list it."""
    hops = range(1, length + 1)
    steps = " ".join(
        f"JOIN stored.edges e{hop} ON e{hop}.step = p.steps[{hop}] "
        f"AND e{hop}.head = {f'e{hop - 1}.tail' if hop > 1 else 'r.seed'}"
        for hop in hops
    )
    names = " ".join(f"JOIN stored.entities n{hop} ON n{hop}.code = g.example.n{hop}" for hop in hops)
    return f"""
        SELECT g.seed, p.relations, n{length}.entity AS tail, g.walk_count,
               [g.name, {", ".join(f"p.relations[{hop}], n{hop}.name" for hop in hops)}] AS example_nodes,
               {length} AS hops, if(p.inverse, 'inverse', 'walk') AS kind
        FROM (SELECT s.entity AS seed, s.name, r.path, count(*) AS walk_count,
                     min(struct_pack({", ".join(f"n{hop} := e{hop}.tail" for hop in hops)})) AS example
              FROM stored.routes r JOIN stored.entities s ON s.code = r.seed
              JOIN stored.relation_paths p USING (path) {steps}
              WHERE r.hops = {length} GROUP BY s.entity, s.name, r.path, e{length}.tail) g
        JOIN stored.relation_paths p USING (path) {names}"""


def _public(depth: int) -> dict[str, str]:
    return {
        **{table: f"FROM stored.{table}" for table in UNCODED},
        "entities": "SELECT entity, name, aliases, literal FROM stored.entities",
        "classes": """
            SELECT e.entity, c.class, e.name, c.inferred
            FROM stored.classes c JOIN stored.entities e ON e.code = c.entity""",
        "relations": "SELECT relation, head_classes, tail_classes, value_type, unit, facts FROM stored.relations",
        "facts": """
            SELECT h.entity AS head, r.relation, t.entity AS tail, h.name AS head_name, t.name AS tail_name,
                   v.value
            FROM stored.facts f JOIN stored.entities h ON h.code = f.head
            JOIN stored.relations r ON r.code = f.relation JOIN stored.entities t ON t.code = f.tail
            LEFT JOIN stored.values v ON v.relation = f.relation AND v.tail = f.tail""",
        "qualifiers": """
            SELECT h.entity AS head, r.relation, t.entity AS tail, h.name AS head_name, t.name AS tail_name,
                   q.qualifier, q.value
            FROM stored.qualifiers q JOIN stored.entities h ON h.code = q.head
            JOIN stored.relations r ON r.code = q.relation JOIN stored.entities t ON t.code = q.tail""",
        "questions": """
            SELECT question_id, text, answers, image, categories, paraphrase, folds, choices FROM stored.questions""",
        "links": _LINKS.format(text="text", wording="original"),
        "places": """
            SELECT p.image, e.entity, e.name, p.position, p.out_of, p.source, p.score
            FROM stored.places p JOIN stored.entities e ON e.code = p.entity""",
        "paraphrase_links": _LINKS.format(text="paraphrase", wording="paraphrased"),
        "routes": """
            SELECT s.entity AS seed, p.relations, r.hops, r.walk_count, r.listed, r.listed < r.walk_count AS cut
            FROM stored.routes r JOIN stored.entities s ON s.code = r.seed JOIN stored.relation_paths p USING (path)""",
        "paths": " UNION ALL ".join(_paths(length) for length in range(1, depth + 1)),
        "hyperedges": "FROM stored.walk_hyperedges UNION ALL FROM stored.photo_hyperedges",
        "question_hyperedges": """
            SELECT l.question_id, h.* FROM (SELECT DISTINCT question_id, entity FROM links) l
            JOIN stored.walk_hyperedges h ON h.seed = l.entity
            UNION ALL
            SELECT q.question_id, h.* FROM stored.questions q JOIN stored.photo_hyperedges h USING (image)""",
        "image_features": "SELECT image, features FROM stored.image_features",
        "question_ngrams": _NGRAMS,
    }


def stored_views(root: Path, manifest: Manifest) -> dict[str, str]:
    """One view per table, over its files. A column that an older file lacks is null."""
    views = {}
    for table, columns in COLUMNS.items():
        files = manifest.tables.get(table, [])
        nulls = ", ".join(f'NULL::{kind} AS "{name}"' for name, kind in columns.items())
        # DuckDB reads brackets in a path as a pattern, and `x=1` as a column.
        paths = ", ".join(literal(glob.escape(str(root / file))) for file in files)
        rows = f" UNION ALL BY NAME FROM read_parquet([{paths}], hive_partitioning = false, union_by_name = true)"
        views[f"stored.{table}"] = f"(SELECT {nulls} WHERE false){rows if files else ''}"
    return views


def all_views(root: Path, manifest: Manifest) -> dict[str, str]:
    """Every view by name, each after the ones that it reads."""
    depth = manifest.build["hops"]
    views = {
        "stored.edges": """
            SELECT head, 2 * relation + 1 AS step, tail FROM stored.facts
            UNION ALL SELECT tail, 2 * relation + 2, head FROM stored.facts""",
        "stored.walk_hyperedges": _hyperedges(depth),
        "stored.photo_hyperedges": f"({_SPATIAL}) UNION ALL ({_SCENE})",
        **_public(depth),
    }
    if not manifest.tables.get("values"):
        views |= dict.fromkeys(("classes", "relations"), f"SELECT error({literal(_NOT_MIGRATED)}) AS message")
    if manifest.build.get("deferred_seeds"):
        views |= {name: f"{views[name]} UNION ALL {rows}" for name, rows in deferred.further_rows(depth).items()}
        views = deferred.helper_views(depth, manifest.build["max_walks"], inverse=manifest.build["inverse"]) | views
    return stored_views(root, manifest) | views
