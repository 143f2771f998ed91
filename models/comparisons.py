"""The first paper's comparison models, from its Appendix E. Shapes are as in `classifier.py`."""

import torch
from torch import Tensor, nn

from hyperqa.models.batching import Batch
from hyperqa.models.blocks import Dropout
from hyperqa.models.classifier import KNOWLEDGE, QUESTION, SIDES, Classifier, HypergraphConfig, HypergraphShape, Side
from hyperqa.models.segments import NEVER, segment_sizes, segment_sum

# Sums over a graph's nodes, or a fact's words, are scaled into a range that the next layer starts well from.
GRAPH_SUM_SCALE = 4
BAG_SCALE = 2
SKIPPED = 30  # taken from the score of a walk that was not drawn


class Gcn(Classifier):
    """Two graph convolutions a side, then a sum. The sides never see each other."""

    def __init__(self, config: HypergraphConfig, shape: HypergraphShape) -> None:
        super().__init__(config, shape)
        self.first = nn.ModuleDict({side.name: nn.Linear(shape.dimension, config.width) for side in SIDES})
        self.second = nn.ModuleDict({side.name: nn.Linear(config.width, config.width) for side in SIDES})

    def read(self, batch: Batch) -> tuple[Tensor, None]:
        pooled = []
        for side in SIDES:
            rows, owner, start, end = (batch[key] for key in side.graph)
            source = torch.cat([start, end])
            target = torch.cat([end, start])
            scale = (segment_sizes(target, len(rows)) + 1).rsqrt()[:, None]
            x = self.input_dropout(self.vectors(batch, batch[side.nodes])).index_select(0, rows)
            for layer in (self.first[side.name], self.second[side.name]):
                x = layer(x) * scale
                x = (x.index_add(0, target, x.index_select(0, source)) * scale).relu()
            pooled.append(segment_sum(x, owner, len(batch[side.mask])))
        return torch.cat(pooled, dim=1) / GRAPH_SUM_SCALE, None


class GatedGraph(nn.Module):
    STEPS = 3

    def __init__(self, dimension: int, width: int) -> None:
        super().__init__()
        self.embed = nn.Linear(dimension, width)
        self.message = nn.Linear(2 * width, width)
        self.update = nn.GRUCell(width, width)
        self.readout = nn.Linear(2 * width, 2 * width)

    def forward(self, x: Tensor, owner: Tensor, start: Tensor, end: Tensor, graphs: int) -> Tensor:
        state = x
        for _ in range(self.STEPS):
            from_before = segment_sum(state.index_select(0, start), end, len(x))
            from_after = segment_sum(state.index_select(0, end), start, len(x))
            state = self.update(self.message(torch.cat([from_before, from_after], dim=1)), state)
        gate, value = self.readout(torch.cat([state, x], dim=1)).chunk(2, dim=1)
        return (segment_sum(gate.sigmoid() * value.tanh(), owner, graphs) / GRAPH_SUM_SCALE).tanh()


class Ggnn(Classifier):
    """A gated graph network a side, with a gated sum."""

    def __init__(self, config: HypergraphConfig, shape: HypergraphShape) -> None:
        super().__init__(config, shape)
        self.graphs = nn.ModuleList(GatedGraph(shape.dimension, config.width) for _ in SIDES)

    def read(self, batch: Batch) -> tuple[Tensor, None]:
        pooled = []
        for side, graph in zip(SIDES, self.graphs, strict=True):
            rows, *structure = (batch[key] for key in side.graph)
            x = graph.embed(self.input_dropout(self.vectors(batch, batch[side.nodes])))  # type: ignore[operator]
            pooled.append(graph(x.index_select(0, rows), *structure, len(batch[side.mask])))
        return torch.cat(pooled, dim=1), None


class MemoryNetwork(Classifier):
    """Three hops of attention over facts as bags of words. Each hop's output embedding is the next one's input."""

    HOPS = 3

    def __init__(self, config: HypergraphConfig, shape: HypergraphShape) -> None:
        super().__init__(config, shape)
        self.embeddings = nn.ModuleList(nn.Linear(shape.dimension, config.width) for _ in range(self.HOPS + 1))

    def _bags(self, batch: Batch, side: Side) -> Tensor:
        edges = batch[side.edges]
        words = self.vectors(batch, batch[side.nodes]).index_select(0, edges.flatten()).view(*edges.shape, -1)
        return self.input_dropout(words.sum(1) / BAG_SCALE)

    def read(self, batch: Batch) -> tuple[Tensor, Tensor | None]:
        grid = KNOWLEDGE.grid(batch)
        facts = self._bags(batch, KNOWLEDGE)
        words = self.embeddings[0](self._bags(batch, QUESTION))
        query = segment_sum(words, batch[QUESTION.owner], len(grid.mask))  # [B, D]
        memories = [grid.pad(embedding(facts)) for embedding in self.embeddings]  # [B, L, D]
        for keys, values in zip(memories, memories[1:], strict=False):  # noqa: RUF007
            scores = query[:, None] @ keys.mT / self.config.width**0.5
            attention = scores.masked_fill(~grid.mask[:, None], NEVER).softmax(-1)
            heard = (attention @ values)[:, 0]
            query = query + heard
        shown = None if self.training else attention.expand(-1, batch[QUESTION.mask].shape[1], -1)
        return torch.cat([query, heard], dim=1), shown


class Bilinear(Classifier):
    """Multi-head bilinear attention between the sides' rows: BAN where they are words, HAN where they are hyperedges.

    HAN's hyperedges come from random walks, so its training sees a random part of them each time.
    """

    KEPT_WALKS = 0.8

    def __init__(self, config: HypergraphConfig, shape: HypergraphShape) -> None:
        super().__init__(config, shape)
        self.embed = nn.ModuleDict(
            {side.name: nn.Linear(shape.arity[side.name] * shape.dimension, config.width) for side in SIDES}
        )
        self.keys = nn.ModuleDict({side.name: nn.Linear(config.width, 2 * config.width) for side in SIDES})
        self.heads = nn.Parameter(torch.randn(config.heads, 1, config.width) / config.width**0.5)
        self.merge = nn.Sequential(
            Dropout(config.dropout),
            nn.Linear(config.heads * config.width, 2 * config.width),
            nn.LayerNorm(2 * config.width),
        )

    def _keys_and_values(self, batch: Batch, side: Side) -> tuple[Tensor, ...]:
        rows = self.project(batch, side, self.embed[side.name]).relu()  # type: ignore[arg-type]
        return side.grid(batch).pad(self.keys[side.name](rows)).chunk(2, -1)

    def read(self, batch: Batch) -> tuple[Tensor, Tensor | None]:
        q_key, q_value = self._keys_and_values(batch, QUESTION)  # [B, Lq, D]
        k_key, k_value = self._keys_and_values(batch, KNOWLEDGE)  # [B, Lk, D]
        scores = torch.einsum("bhqd,bkd->bhqk", q_key[:, None] * self.heads, k_key).float()
        if self.training and self.config.knowledge_unit == "hyperedge":
            scores = scores - SKIPPED * (torch.rand_like(scores[:, :1, :1]) > self.KEPT_WALKS)
        present = batch[QUESTION.mask][:, None, :, None] & batch[KNOWLEDGE.mask][:, None, None]
        attention = scores.masked_fill(~present, NEVER).flatten(2).softmax(-1).view_as(scores)  # [B, H, Lq, Lk]
        joint = (torch.einsum("bhqk,bkd->bhqd", attention, 1 + k_value) * q_value[:, None]).sum(2)  # [B, H, D]
        return self.merge(joint.flatten(1)), None if self.training else attention.mean(1)


class Blstm(Classifier):
    """A bidirectional LSTM over each side's words, with a maximum over time."""

    def __init__(self, config: HypergraphConfig, shape: HypergraphShape) -> None:
        super().__init__(config, shape)
        self.embed = nn.ModuleDict(
            {side.name: nn.Linear(shape.arity[side.name] * shape.dimension, config.width) for side in SIDES}
        )
        self.forwards = self._lstms()
        self.backwards = self._lstms()

    def _lstms(self) -> nn.ModuleDict:
        width = self.config.width
        return nn.ModuleDict({side.name: nn.LSTM(width, width // 2, batch_first=True) for side in SIDES})

    def read(self, batch: Batch) -> tuple[Tensor, None]:
        pooled = []
        for side in SIDES:
            grid = side.grid(batch)
            words = self.project(batch, side, self.embed[side.name])  # type: ignore[arg-type]
            counts = grid.mask.sum(1)
            owner = batch[side.owner]
            mirror = (2 * counts.cumsum(0) - counts - 1)[owner] - torch.arange(len(words), device=words.device)
            for lstms, sequence in ((self.forwards, words), (self.backwards, words.index_select(0, mirror))):
                states, _ = lstms[side.name](grid.pad(sequence))  # [B, L, D / 2]
                pooled.append(states.masked_fill(~grid.mask[..., None], -1).amax(1))
        return torch.cat(pooled, dim=1), None
