"""Routes, paths and walks of the seeds that a build had no room for, worked out from the facts when they are queried.

Each query gives the rows that the build would have stored. A filter on `seed` reaches the innermost join.
"""

from typing import NamedTuple


class _Origin(NamedTuple):
    """Where walks start. Every group and window is keyed alike, so that a filter on the key passes through them."""

    key: str
    rows: str


_SEEDS = _Origin(
    "seed",
    """SELECT s.entity AS seed, s.name, s.code AS n0
       FROM stored.deferred_seeds d JOIN stored.entities s ON s.code = d.seed""",
)
_LINKS = _Origin(
    "question_id, seed",
    f"""SELECT DISTINCT q.question_id, s.*
        FROM stored.links l JOIN stored.questions q USING (question) JOIN ({_SEEDS.rows}) s ON s.n0 = l.entity
        WHERE l.wording = 'original'""",
)


def _edges(inverse: bool) -> str:
    forward = """
        SELECT f.head, 2 * f.relation + 1 AS step, f.tail, r.relation AS label
        FROM stored.facts f JOIN stored.relations r ON r.code = f.relation"""
    backward = """
        SELECT f.tail, 2 * f.relation + 2, f.head, '^' || r.relation
        FROM stored.facts f JOIN stored.relations r ON r.code = f.relation"""
    return f"{forward} UNION ALL {backward}" if inverse else forward


def _each(template: str, length: int, between: str = ", ") -> str:
    return between.join(template.format(hop=hop) for hop in range(1, length + 1))


def _walks(origin: _Origin, length: int) -> str:
    """Every walk of one length. Each hop is a subquery, so that the joins start from the seeds."""
    walks = origin.rows
    for hop in range(1, length + 1):
        walks = f"""
            SELECT w.*, e.step AS s{hop}, e.label AS r{hop}, e.tail AS n{hop}
            FROM stored.labelled_edges e JOIN ({walks}) w ON e.head = w.n{hop - 1}"""
    return f"SELECT *, {_each('s{hop} % 2 = 0', length, ' OR ')} AS inverse FROM ({walks})"


def _routes(origin: _Origin, depth: int, budget: int) -> str:
    """Routes with their `listed` walks, which are shared out as `within_budget` does it."""
    key = origin.key
    counted = " UNION ALL ".join(
        f"""SELECT {key}, [{_each("s{hop}", length)}] AS steps, [{_each("r{hop}", length)}] AS relations, inverse,
                   {length} AS hops, count(*) AS walk_count
            FROM ({_walks(origin, length)}) GROUP BY {key}, inverse, {_each("s{hop}, r{hop}", length)}"""
        for length in range(1, depth + 1)
    )
    prefixes = _each(f"max(if(hops = {{hop}}, walk_count, 0)) OVER (PARTITION BY {key}, steps[:{{hop}}])", depth)
    spent = f"""sum(walk_count) OVER (
        PARTITION BY {key} ORDER BY inverse, cost, hops, list_reverse(steps) ROWS UNBOUNDED PRECEDING) - walk_count"""
    return f"""
        SELECT *, least(walk_count, greatest(0, {budget} - ({spent})))::BIGINT AS listed,
               sum(walk_count) OVER (PARTITION BY {key}) > {budget} AS seed_is_cut
        FROM (SELECT *, greatest({prefixes}) AS cost FROM ({counted}))"""


def _names(length: int, node: str) -> str:
    return _each(f"JOIN stored.entities e{{hop}} ON e{{hop}}.code = {node}{{hop}}", length, " ")


def _paths(length: int) -> str:
    return f"""
        SELECT g.seed, [{_each("r{hop}", length)}], e{length}.entity, g.walk_count,
               [g.name, {_each("r{hop}, e{hop}.name", length)}], {length}, if(g.inverse, 'inverse', 'walk')
        FROM (SELECT seed, name, inverse, {_each("r{hop}", length)}, count(*) AS walk_count,
                     min(struct_pack({_each("n{hop} := n{hop}", length)})) AS example
              FROM ({_walks(_SEEDS, length)})
              GROUP BY seed, name, inverse, {_each("s{hop}, r{hop}", length)}, n{length}) g
        {_names(length, "g.example.n")}"""


def _hyperedges(origin: _Origin, routes: str, length: int) -> str:
    return f"""
        SELECT {origin.key}, {length}, [w.name, {_each("r{hop}, e{hop}.name", length)}], e{length}.entity,
               if(w.inverse, 'inverse', 'walk'), NULL, w.seed_is_cut, 1::FLOAT
        FROM (SELECT * FROM (SELECT *, [{_each("s{hop}", length)}] AS steps FROM ({_walks(origin, length)}))
              JOIN (SELECT {origin.key}, steps, listed, seed_is_cut FROM {routes} WHERE listed > 0)
              USING ({origin.key}, steps)
              QUALIFY row_number() OVER (PARTITION BY {origin.key}, steps ORDER BY {_each("n{hop}", length)}) <= listed
             ) w {_names(length, "w.n")}"""


def helper_views(depth: int, budget: int, *, inverse: bool) -> dict[str, str]:
    return {
        "stored.labelled_edges": _edges(inverse),
        "stored.seed_routes": _routes(_SEEDS, depth, budget),
        "stored.link_routes": _routes(_LINKS, depth, budget),
    }


def further_rows(depth: int) -> dict[str, str]:
    """What to add to each view of stored walks."""
    lengths = range(1, depth + 1)
    parts = {
        "routes": ["SELECT seed, relations, hops, walk_count, listed, listed < walk_count FROM stored.seed_routes"],
        "paths": [_paths(length) for length in lengths],
        "hyperedges": [_hyperedges(_SEEDS, "stored.seed_routes", length) for length in lengths],
        "question_hyperedges": [_hyperedges(_LINKS, "stored.link_routes", length) for length in lengths],
    }
    return {view: " UNION ALL ".join(queries) for view, queries in parts.items()}
