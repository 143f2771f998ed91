"""Scene graphs as part of the knowledge base, so that one walk can pass from a tie to its wearer's birthplace."""

import polars as pl

from hyperqa.tasks.answerers.family import Asked
from hyperqa.tasks.graph.edges import INVERSE_MARK
from hyperqa.tasks.graph.knowledge import Knowledge, keyed
from hyperqa.tasks.linking.links import PICTURED
from hyperqa.warehouse.schemas import conform

ATTRIBUTE = "attribute"
col = pl.col


class SceneKnowledge(Knowledge):
    """Each object is a node of its own photo. One tied to a person has their name, and their facts as its own."""

    def __init__(self, base: Knowledge, objects: pl.DataFrame, relations: pl.DataFrame) -> None:
        super().__init__(base.store, base.files)
        self.base = base
        entities = base["entities"]
        people = entities.select("entity", person="code", known="name")
        objects = objects.join(people, on="entity", how="left").sort("image", "object_id")
        attributes = objects.select("image", "object_id", name="attributes").explode("name").drop_nulls()
        nodes = pl.concat(
            [objects.with_columns(name=pl.coalesce("known", "name")), attributes.rename({"object_id": "of"})],
            how="diagonal",
        )
        self.nodes = nodes.with_columns(
            code=pl.int_range(pl.len(), dtype=pl.Int32) + len(entities), key=keyed(nodes["name"])
        )

        def end(name: str, column: str) -> pl.DataFrame:
            return self.nodes.select("image", **{column: "object_id", name: "code"})

        edges = relations.join(end("head", "subject_id"), on=["image", "subject_id"])
        edges = edges.join(end("tail", "object_id"), on=["image", "object_id"])
        described = self.nodes.select("image", "of", tail="code").join(end("head", "of"), on=["image", "of"])
        # Both directions are forward edges here, so a scene needs no walk backwards through the knowledge base's hubs.
        scene = pl.concat(
            [
                edges.select("head", "tail", name="predicate"),
                edges.select(head="tail", tail="head", name=INVERSE_MARK + col("predicate")),
                described.select("head", "tail", name=pl.lit(ATTRIBUTE)),
            ]
        )
        names = pl.concat([base["relations"]["relation"], scene["name"].unique().sort()]).unique(maintain_order=True)
        own = self.nodes.join(base["facts"], left_on="person", right_on="head").select("relation", "tail", head="code")
        facts = [base["facts"], own, scene.with_columns(relation=col("name").cast(pl.Enum(names)).to_physical())]
        self._tables = {
            "entities": pl.concat([entities, conform("entities", self.nodes.select("code", "name"))]),
            "relations": names.to_frame("relation"),
            "facts": pl.concat(conform("facts", part) for part in facts).unique(),
        }

    def gold(self, questions: pl.DataFrame) -> pl.DataFrame:
        """An answer also names the nodes of its own photo that it spells."""
        gold = self.base.gold(questions)
        here = gold.join(questions["question", "image"], on="question")
        here = here.join(self.nodes["image", "key", "code"], on=["image", "key"])
        here = here.with_columns(entity="code").select(gold.columns)
        unnamed = gold.filter(col("entity").is_null()).join(here, on=["question", "answer"], how="anti")
        return pl.concat([gold.drop_nulls("entity"), here, unnamed]).unique().sort("question", "answer", "entity")


def with_scenes(knowledge: Knowledge, asked: Asked) -> tuple[Knowledge, Asked]:
    """Add the graphs of these questions' photos, and link each question to its photo's objects."""
    if len(relations := knowledge["scene_relations"]):
        relations = relations.join(asked.questions, on="image", how="semi")
    if relations.is_empty():
        return knowledge, asked
    joined = SceneKnowledge(knowledge, knowledge["scene_objects"].join(relations, on="image", how="semi"), relations)
    places = asked.links.filter(col("source").is_in(PICTURED)).select("question", "position", "out_of", person="entity")
    objects = asked.questions["question", "image"].join(joined.nodes.drop_nulls("object_id"), on="image")
    links = objects.join(places, on=["question", "person"], how="left")
    links = links.with_columns(entity="code", source=pl.lit("object"))
    links = pl.concat([asked.links, conform("links", links).sort("entity")]).sort("question", maintain_order=True)
    return joined, Asked(asked.questions, links)
