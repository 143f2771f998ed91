"""Each question's graph: its photo's scene, joined to the facts around its entities."""

from typing import NamedTuple

import polars as pl

from hyperqa.tasks.answerers.family import Asked
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.graph.walks import list_walks, within_budget
from hyperqa.tasks.linking.links import PICTURED

ENDS = ("subject", "object")
col = pl.col


class Graphs(NamedTuple):
    """Questions about the same photo and entities share a graph."""

    of_question: pl.DataFrame  # question, graph
    nodes: pl.DataFrame  # graph, node, text, attributes
    edges: pl.DataFrame  # graph, text, and for both ends `subject_node`, `subject_text` and so on


def _entity_key(column: str) -> pl.Expr:
    return pl.format("entity {}", column)


def _facts(knowledge: Knowledge, seeds: pl.DataFrame, hops: int, budget: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The facts on the walks from each (graph, entity): their nodes, and their edges."""
    graph = knowledge.graph
    routes = knowledge.routes(seeds["entity"].unique().to_numpy(), hops, inverse=False)
    walks = list_walks(graph, within_budget(graph, routes, budget))
    inner = [hop for hop in range(1, hops) if f"node{hop}" in walks.columns]
    before_last = pl.coalesce(*(pl.when(col("hops") == hop + 1).then(f"node{hop}") for hop in inner), "seed")
    last_step = col("path") // graph.base ** (col("hops").cast(pl.Int64) - 1)
    last_facts = walks.select("tail", entity="seed", head=before_last, step=last_step)
    facts = seeds.join(last_facts, on="entity").select("graph", "head", "step", "tail").unique()

    places = seeds.group_by("graph", "entity").agg(col("attributes").max())
    nodes = pl.concat([seeds["graph", "entity"], facts.select("graph", entity="tail")]).unique()
    nodes = nodes.join(places, on=["graph", "entity"], how="left")
    nodes = nodes.select("graph", "attributes", key=_entity_key("entity"), text=knowledge.name_of(nodes["entity"]))
    labels = pl.Series(["", *map(graph.label, range(1, graph.base))]).gather(facts["step"])
    return nodes, facts.select("graph", subject=_entity_key("head"), object=_entity_key("tail"), text=labels)


def _scenes(knowledge: Knowledge, images: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The nodes and edges of each (graph, image). A person's box and their entity are one node."""
    people = knowledge["entities"].select("entity", "code", known="name")
    objects = knowledge["scene_objects"].join(images, on="image").join(people, on="entity", how="left")
    objects = objects.with_columns(key=pl.coalesce(_entity_key("code"), "object " + col("object_id")))
    attributes = col("attributes").list.sort().list.join(" ")
    nodes = objects.select("graph", attributes=attributes, key="key", text=pl.coalesce("known", "name"))
    edges = knowledge["scene_relations"].join(images, on="image")
    for end in ENDS:
        keys = objects.select("graph", **{f"{end}_id": "object_id", end: "key"})
        edges = edges.join(keys, on=["graph", f"{end}_id"])
    return nodes, edges.select("graph", "subject", "object", text="predicate")


def question_graphs(knowledge: Knowledge, asked: Asked, hops: int, budget: int) -> Graphs:
    place = pl.format("place {} from left, {} from right", "position", col("out_of") + 1 - col("position"))
    links = asked.links.filter(col("source") != "similar")
    links = links.with_columns(attributes=pl.when(col("source").is_in(PICTURED)).then(place))
    cast = links.group_by("question").agg(cast=col("entity").cast(pl.String).sort().str.join(" "))
    questions = asked.questions.join(cast, on="question", how="left", maintain_order="left")
    number = pl.struct(col("image", "cast").fill_null("")).rank("dense") - 1
    questions = questions.select("question", "image", graph=number)
    first = questions.unique("graph", keep="first")

    fact_nodes, fact_edges = _facts(knowledge, links.join(first, on="question"), hops, budget)
    scene_nodes, scene_edges = _scenes(knowledge, first)
    attributes = col("attributes").drop_nulls().sort().str.join(" ")
    nodes = pl.concat([fact_nodes, scene_nodes]).group_by("graph", "key").agg(col("text").first(), attributes)
    nodes = nodes.sort("graph", "key").with_columns(node=pl.int_range(pl.len()).over("graph"))
    edges = pl.concat([fact_edges, scene_edges])
    for end in ENDS:
        ends = nodes.select("graph", **{end: "key", f"{end}_node": "node", f"{end}_text": "text"})
        edges = edges.join(ends, on=["graph", end])
    return Graphs(questions["question", "graph"], nodes, edges.sort("graph", "subject", "object", "text"))
