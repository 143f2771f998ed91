"""The alternatives that hyperqa is timed against, written as their users write them."""

import ast
import json
import re
from collections import defaultdict
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from torch import Tensor, nn

from hyperqa.models.classifier import HypergraphConfig, HypergraphExamples
from hyperqa.models.gn import GraphNetwork, Update


class PaddedExamples(torch.utils.data.Dataset):
    """Each example is assembled by itself, and padded to the published lengths."""

    def __init__(self, examples: HypergraphExamples, lengths: tuple[int, int]) -> None:
        self.examples, self.lengths = examples, lengths

    def __len__(self) -> int:
        return len(self.examples)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor, Tensor]:
        sides = []
        for rows, length in zip(self.examples.sides.values(), self.lengths, strict=True):
            nodes = rows.columns["nodes"][rows.starts[index] :][: min(rows.counts[index], length)]
            sides.append(torch.from_numpy(np.pad(nodes.astype(np.int64), ((0, length - len(nodes)), (0, 0)))))
        answers = self.examples.answers
        gold = answers.columns["answer"][answers.starts[index] :][: answers.counts[index]]
        return sides[0], sides[1], torch.tensor(int(gold[0]) if len(gold) else 0)


class StockLayer(nn.Module):
    def __init__(self, config: HypergraphConfig) -> None:
        super().__init__()
        width, hidden = config.width, config.expansion * config.width
        self.attention = nn.MultiheadAttention(width, config.heads, config.dropout, batch_first=True)
        self.norms, self.dropout = nn.ModuleList(nn.LayerNorm(width) for _ in range(2)), nn.Dropout(config.dropout)
        self.feed = nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), self.dropout, nn.Linear(hidden, width))

    def forward(self, x: Tensor, guide: Tensor | None = None) -> Tensor:
        query = self.norms[0](x)
        other = query if guide is None else self.norms[0](guide)
        x = x + self.dropout(self.attention(query, other, other)[0])
        return x + self.dropout(self.feed(self.norms[1](x)))


class StockTransformer(nn.Module):
    """The published model on stock layers: float32, eager, and with no mask."""

    def __init__(self, config: HypergraphConfig, examples: HypergraphExamples, answers: int) -> None:
        super().__init__()
        vectors = torch.from_numpy(examples.shared["node_vectors"])
        dimension, self.config = vectors.shape[1], config
        self.words = nn.Embedding.from_pretrained(vectors * dimension**0.5, freeze=not config.tune_vectors)
        self.inputs = nn.ModuleList(
            nn.Linear(rows.columns["nodes"].shape[1] * dimension, config.width) for rows in examples.sides.values()
        )
        self.layers = nn.ModuleList(
            nn.ModuleList(StockLayer(config) for _ in range(config.guided_blocks + config.self_blocks))
            for _ in range(2)
        )
        self.dropout, self.norm = nn.Dropout(config.input_dropout), nn.LayerNorm(config.width)
        self.head = nn.Sequential(nn.Linear(2 * config.width, dimension), nn.ReLU(), nn.Linear(dimension, answers))

    def forward(self, *sides: Tensor) -> Tensor:
        tokens = [
            self.dropout(project(self.words(side).flatten(2))) for project, side in zip(self.inputs, sides, strict=True)
        ]
        pooled = []
        for x, guide, layers in zip(tokens, reversed(tokens), self.layers, strict=True):
            for number, layer in enumerate(layers):
                x = layer(x, guide if number < self.config.guided_blocks else None)
            pooled.append(self.norm(x).sum(1))
        return self.head(torch.cat(pooled, dim=1) / 8)


def walks_by_dicts(edges: pa.Table, seeds: list[int], out: Path) -> int:
    leaving = defaultdict(list)
    for head, step, tail in zip(*(column.to_pylist() for column in edges.columns), strict=True):
        leaving[head].append((step, tail))
    walks = []
    for seed in seeds:
        for step, node in leaving[seed]:
            walks.append((seed, step, node, None, None))
            walks.extend((seed, step, node, next_step, tail) for next_step, tail in leaving[node])
    pq.write_table(
        pa.table({name: pa.array([walk[place] for walk in walks], pa.int32()) for place, name in enumerate("abcde")}),
        out,
    )
    return len(walks)


def walks_by_recursive_query(edges: pa.Table, seeds: list[int], out: Path) -> int:
    with duckdb.connect() as connection:
        connection.register("edges", edges)
        connection.register("seeds", pa.table({"seed": pa.array(seeds, pa.int32())}))
        query = """COPY (
            WITH RECURSIVE walk AS (
                SELECT seed, 1 AS hops, [step] AS steps, [tail] AS nodes, tail FROM seeds JOIN edges ON head = seed
                UNION ALL
                SELECT seed, hops + 1, list_append(steps, e.step), list_append(nodes, e.tail), e.tail
                FROM walk JOIN edges e ON e.head = walk.tail WHERE hops < 2)
            SELECT seed, steps, nodes FROM walk) TO ? (FORMAT parquet)"""
        return connection.execute(query, [str(out)]).fetchall()[0][0]


class _Joined(nn.Module):
    """The same MLP as an `Update`, over concatenated inputs."""

    def __init__(self, update: Update, dropout: float) -> None:
        super().__init__()
        weight = torch.cat([layer.weight for layer in update.first], dim=1).detach()
        hidden, inputs = weight.shape
        self.layers = nn.Sequential(
            nn.Linear(inputs, hidden),
            nn.BatchNorm1d(hidden),
            nn.ReLU(),
            nn.Dropout(dropout),
            nn.Linear(hidden, update.last.out_features),
        )
        self.layers[0].load_state_dict({"weight": weight, "bias": update.first[0].bias})
        self.layers[1].load_state_dict(update.norm.state_dict())
        self.layers[4].load_state_dict(update.last.state_dict())


class MetaLayerNetwork(nn.Module):
    """The published u-GN on PyTorch Geometric, with one of our networks' weights. Each candidate gets a copy of its
    graph.
    """

    def __init__(self, ours: GraphNetwork) -> None:
        from torch_geometric.nn import MetaLayer
        from torch_geometric.utils import scatter

        class Edge(_Joined):
            def forward(self, source: Tensor, target: Tensor, edges: Tensor, u: Tensor, owner: Tensor) -> Tensor:
                return self.layers(torch.cat([edges, source, target, u[owner]], dim=1))

        class Node(_Joined):
            def forward(self, x: Tensor, index: Tensor, edges: Tensor, u: Tensor, owner: Tensor) -> Tensor:
                return self.layers(torch.cat([x, scatter(edges, index[1], 0, len(x), "mean"), u[owner]], dim=1))

        class Whole(_Joined):
            def forward(self, x: Tensor, index: Tensor, edges: Tensor, u: Tensor, owner: Tensor) -> Tensor:
                means = scatter(edges, owner[index[0]], 0, len(u), "mean"), scatter(x, owner, 0, len(u), "mean")
                return self.layers(torch.cat([*means, u], dim=1))

        super().__init__()
        (block,), dropout = ours.blocks, ours.config.dropout
        self.layer = MetaLayer(Edge(block.edge, dropout), Node(block.node, dropout), Whole(block.whole, dropout))

    def forward(self, batch: dict[str, Tensor]) -> Tensor:
        vectors, (questions, copies), nodes = batch["vectors"], batch["choice_text"].shape, len(batch["node_text"])
        x = torch.cat([vectors[batch["node_text"]], vectors[batch["node_attributes"]]], dim=1).repeat(copies, 1)
        index = torch.cat(
            [torch.stack([batch["edge_subject"], batch["edge_object"]]) + copy * nodes for copy in range(copies)], dim=1
        )
        owner = torch.cat([batch["node_owner"] + copy * questions for copy in range(copies)])
        shared = torch.cat([batch["image"], vectors[batch["question"]]], dim=1).repeat(copies, 1)
        u = torch.cat([vectors[batch["choice_text"].T.flatten()], shared], dim=1)
        return (
            self.layer(x, index, vectors[batch["edge_text"]].repeat(copies, 1), u, owner)[2].view(copies, questions).T
        )


def ten_times(source: Path, out: Path) -> Path:
    """Ten copies of a KVQA folder as one, each copy with people and photos of its own. They share their places."""
    mapping, facts = "KGfacts/Qid-NamedEntityMapping.csv", "KGfacts/KGfacts-CloseWorld.csv"
    pairs = (line.split("\t") for line in (source / mapping).read_text("utf-8").splitlines())
    people = {entity: ast.literal_eval(name).decode() for entity, name in pairs}
    names = {spelling for name in people.values() for spelling in (name, name.replace("'", ""))}
    rows = [re.split(r",(?! )", line, maxsplit=2) for line in (source / facts).read_text("utf-8").splitlines()]
    originals, records = json.loads((source / "dataset.json").read_text("utf-8")), {}
    (out / "KGfacts").mkdir(parents=True)
    with (out / mapping).open("w", encoding="utf-8") as named, (out / facts).open("w", encoding="utf-8") as known:
        for copy in range(10):
            renamed = {name: f"{name} {copy}" for name in names}
            named.writelines(f"{entity}x{copy}\t{renamed[name].encode()!r}\n" for entity, name in people.items())
            ids = {head: f"{head}x{copy}" for head, _, _ in rows if re.fullmatch(r"Q\d+", head)}
            known.writelines(f"{ids.get(head, head)},{name},{renamed.get(tail, tail)}\n" for head, name, tail in rows)
            for key, record in originals.items():
                cast = re.compile("|".join(map(re.escape, record["NamedEntities"])))
                records[f"{copy}-{key}"] = record | {
                    "imgPath": f"KVQAimgs/{copy}-{key}.jpg",
                    "Qids": [f"{entity}x{copy}" for entity in record["Qids"]],
                    "Answers": [renamed.get(answer, answer) for answer in record["Answers"]],
                    **{
                        field: [cast.sub(rf"\g<0> {copy}", text) for text in record[field]]
                        for field in ("NamedEntities", "Questions", "ParaQuestions")
                    },
                }
    (out / "dataset.json").write_text(json.dumps(records), "utf-8")
    return out
