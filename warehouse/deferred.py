"""Routes, paths and walks of the seeds that a build had no room for, worked out from the facts when they are queried.

Each query gives the rows that the build would have stored. A filter on `seed` reaches the innermost join.
"""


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


def _walks(length: int) -> str:
    """Every walk of one length. Each hop is a subquery, so that the joins start from the seeds."""
    walks = """
        SELECT s.entity AS seed, s.name, s.code AS n0
        FROM stored.deferred_seeds d JOIN stored.entities s ON s.code = d.seed"""
    for hop in range(1, length + 1):
        walks = f"""
            SELECT w.*, e.step AS s{hop}, e.label AS r{hop}, e.tail AS n{hop}
            FROM stored.labelled_edges e JOIN ({walks}) w ON e.head = w.n{hop - 1}"""
    return f"SELECT *, {_each('s{hop} % 2 = 0', length, ' OR ')} AS inverse FROM ({walks})"


def _routes(depth: int, budget: int) -> str:
    counted = " UNION ALL ".join(
        f"""SELECT seed, [{_each("s{hop}", length)}] AS steps, [{_each("r{hop}", length)}] AS relations, inverse,
                   {length} AS hops, count(*) AS walk_count
            FROM ({_walks(length)}) GROUP BY seed, inverse, {_each("s{hop}, r{hop}", length)}"""
        for length in range(1, depth + 1)
    )
    prefixes = _each("max(if(hops = {hop}, walk_count, 0)) OVER (PARTITION BY seed, steps[:{hop}])", depth)
    spent = """sum(walk_count) OVER (
        PARTITION BY seed ORDER BY inverse, cost, hops, list_reverse(steps) ROWS UNBOUNDED PRECEDING) - walk_count"""
    return f"""
        SELECT *, least(walk_count, greatest(0, {budget} - ({spent})))::BIGINT AS listed,
               sum(walk_count) OVER (PARTITION BY seed) > {budget} AS seed_is_cut
        FROM (SELECT *, greatest({prefixes}) AS cost FROM ({counted}))"""


def _names(length: int, node: str) -> str:
    return _each(f"JOIN stored.entities e{{hop}} ON e{{hop}}.code = {node}{{hop}}", length, " ")


def _paths(length: int) -> str:
    return f"""
        SELECT g.seed, [{_each("r{hop}", length)}], e{length}.entity, g.walk_count,
               [g.name, {_each("r{hop}, e{hop}.name", length)}], {length}, if(g.inverse, 'inverse', 'walk')
        FROM (SELECT seed, name, inverse, {_each("r{hop}", length)}, count(*) AS walk_count,
                     min(struct_pack({_each("n{hop} := n{hop}", length)})) AS example
              FROM ({_walks(length)}) GROUP BY seed, name, inverse, {_each("s{hop}, r{hop}", length)}, n{length}) g
        {_names(length, "g.example.n")}"""


def _hyperedges(length: int) -> str:
    return f"""
        SELECT w.seed, {length}, [w.name, {_each("r{hop}, e{hop}.name", length)}], e{length}.entity,
               if(w.inverse, 'inverse', 'walk'), NULL, w.seed_is_cut, 1::FLOAT
        FROM (SELECT w.*, r.seed_is_cut
              FROM ({_walks(length)}) w
              JOIN stored.deferred_routes r ON r.seed = w.seed AND r.steps = [{_each("s{hop}", length)}]
              WHERE r.listed > 0
              QUALIFY row_number() OVER (PARTITION BY w.seed, r.steps ORDER BY {_each("n{hop}", length)}) <= r.listed) w
        {_names(length, "w.n")}"""


def helper_views(depth: int, budget: int, *, inverse: bool) -> dict[str, str]:
    return {"stored.labelled_edges": _edges(inverse), "stored.deferred_routes": _routes(depth, budget)}


def further_rows(depth: int) -> dict[str, str]:
    """What to add to each view of stored walks."""
    lengths = range(1, depth + 1)
    return {
        "routes": "SELECT seed, relations, hops, walk_count, listed, listed < walk_count FROM stored.deferred_routes",
        "paths": " UNION ALL ".join(map(_paths, lengths)),
        "stored.walk_hyperedges": " UNION ALL ".join(map(_hyperedges, lengths)),
    }
