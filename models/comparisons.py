"""The first paper's comparison models, from its Appendix E. Shapes are as in `classifier.py`."""

import torch
from torch import Tensor, nn

from hyperqa.models.batching import Batch
from hyperqa.models.blocks import Dropout
from hyperqa.models.classifier import SIDES, Classifier, HypergraphConfig, HypergraphShape, grid_of
from hyperqa.models.segments import NEVER, segment_sizes, segment_sum


def _plain_graph(batch: Batch, side: str) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    return (
        batch[f"{side}_graph_row"],
        batch[f"{side}_graph_owner"],
        batch[f"{side}_graph_start"],
        batch[f"{side}_graph_end"],
    )


class Gcn(Classifier):
    """Two graph convolutions a side, then a sum. The sides never see each other."""

    def __init__(self, config: HypergraphConfig, shape: HypergraphShape) -> None:
        super().__init__(config, shape)
        self.first = nn.ModuleDict({side: nn.Linear(shape.dimension, config.width) for side in SIDES})
        self.second = nn.ModuleDict({side: nn.Linear(config.width, config.width) for side in SIDES})

    def read(self, batch: Batch) -> tuple[Tensor, None]:
        pooled = []
        for side in SIDES:
            rows, owner, start, end = _plain_graph(batch, side)
            source, target = torch.cat([start, end]), torch.cat([end, start])
            scale = (segment_sizes(target, len(rows)) + 1).rsqrt()[:, None]
            x = self.input_dropout(self.vectors(batch, batch[f"{side}_nodes"])).index_select(0, rows)
            for layer in (self.first[side], self.second[side]):
                x = layer(x) * scale
                x = (x.index_add(0, target, x.index_select(0, source)) * scale).relu()
            pooled.append(segment_sum(x, owner, len(batch[f"{side}_mask"])))
        return torch.cat(pooled, dim=1) / 4, None


class GatedGraph(nn.Module):
    STEPS = 3

    def __init__(self, dimension: int, width: int) -> None:
        super().__init__()
        self.embed, self.message = nn.Linear(dimension, width), nn.Linear(2 * width, width)
        self.update, self.readout = nn.GRUCell(width, width), nn.Linear(2 * width, 2 * width)

    def forward(self, x: Tensor, owner: Tensor, start: Tensor, end: Tensor, graphs: int) -> Tensor:
        state = x
        for _ in range(self.STEPS):
            heard = [
                segment_sum(state.index_select(0, source), target, len(x))
                for source, target in ((start, end), (end, start))
            ]
            state = self.update(self.message(torch.cat(heard, dim=1)), state)
        gate, value = self.readout(torch.cat([state, x], dim=1)).chunk(2, dim=1)
        return (segment_sum(gate.sigmoid() * value.tanh(), owner, graphs) / 4).tanh()


class Ggnn(Classifier):
    """A gated graph network a side, with a gated sum."""

    def __init__(self, config: HypergraphConfig, shape: HypergraphShape) -> None:
        super().__init__(config, shape)
        self.graphs = nn.ModuleList(GatedGraph(shape.dimension, config.width) for _ in SIDES)

    def read(self, batch: Batch) -> tuple[Tensor, None]:
        pooled = []
        for side, graph in zip(SIDES, self.graphs, strict=True):
            rows, *structure = _plain_graph(batch, side)
            x = graph.embed(self.input_dropout(self.vectors(batch, batch[f"{side}_nodes"])))  # type: ignore[operator]
            pooled.append(graph(x.index_select(0, rows), *structure, len(batch[f"{side}_mask"])))
        return torch.cat(pooled, dim=1), None


class MemoryNetwork(Classifier):
    """Three hops of attention over facts as bags of words. Each hop's output embedding is the next one's input."""

    HOPS = 3

    def __init__(self, config: HypergraphConfig, shape: HypergraphShape) -> None:
        super().__init__(config, shape)
        self.embeddings = nn.ModuleList(nn.Linear(shape.dimension, config.width) for _ in range(self.HOPS + 1))

    def _bags(self, batch: Batch, side: str) -> Tensor:
        edges = batch[f"{side}_edges"]
        words = self.vectors(batch, batch[f"{side}_nodes"]).index_select(0, edges.flatten()).view(*edges.shape, -1)
        return self.input_dropout(words.sum(1) / 2)

    def read(self, batch: Batch) -> tuple[Tensor, Tensor | None]:
        grid, facts = grid_of(batch, "knowledge"), self._bags(batch, "knowledge")
        query = segment_sum(
            self.embeddings[0](self._bags(batch, "question")), batch["question_owner"], len(grid.mask)
        )  # [B, D]
        memories = [grid.pad(embedding(facts)) for embedding in self.embeddings]  # [B, L, D]
        for keys, values in zip(memories, memories[1:], strict=False):  # noqa: RUF007
            scores = query[:, None] @ keys.mT / self.config.width**0.5
            attention = scores.masked_fill(~grid.mask[:, None], NEVER).softmax(-1)
            heard = (attention @ values)[:, 0]
            query = query + heard
        return torch.cat([query, heard], dim=1), None if self.training else attention.expand(
            -1, batch["question_mask"].shape[1], -1
        )


class Bilinear(Classifier):
    """Multi-head bilinear attention between the sides' rows: BAN where they are words, HAN where they are hyperedges.

    HAN's hyperedges come from random walks, so its training sees a random part of them each time.
    """

    KEPT_WALKS = 0.8

    def __init__(self, config: HypergraphConfig, shape: HypergraphShape) -> None:
        super().__init__(config, shape)
        self.embed = nn.ModuleDict(
            {side: nn.Linear(shape.arity[side] * shape.dimension, config.width) for side in SIDES}
        )
        self.keys = nn.ModuleDict({side: nn.Linear(config.width, 2 * config.width) for side in SIDES})
        self.heads = nn.Parameter(torch.randn(config.heads, 1, config.width) / config.width**0.5)
        self.merge = nn.Sequential(
            Dropout(config.dropout),
            nn.Linear(config.heads * config.width, 2 * config.width),
            nn.LayerNorm(2 * config.width),
        )

    def read(self, batch: Batch) -> tuple[Tensor, Tensor | None]:
        (q_key, q_value), (k_key, k_value) = (
            grid_of(batch, side).pad(self.keys[side](self.project(batch, side, self.embed[side]).relu())).chunk(2, -1)  # type: ignore[arg-type]
            for side in SIDES
        )
        scores = torch.einsum("bhqd,bkd->bhqk", q_key[:, None] * self.heads, k_key).float()
        if self.training and self.config.knowledge_unit == "hyperedge":
            scores = scores - 30 * (torch.rand_like(scores[:, :1, :1]) > self.KEPT_WALKS)
        present = batch["question_mask"][:, None, :, None] & batch["knowledge_mask"][:, None, None]
        attention = scores.masked_fill(~present, NEVER).flatten(2).softmax(-1).view_as(scores)  # [B, H, Lq, Lk]
        joint = (torch.einsum("bhqk,bkd->bhqd", attention, 1 + k_value) * q_value[:, None]).sum(2)  # [B, H, D]
        return self.merge(joint.flatten(1)), None if self.training else attention.mean(1)


class Blstm(Classifier):
    """A bidirectional LSTM over each side's words, with a maximum over time."""

    def __init__(self, config: HypergraphConfig, shape: HypergraphShape) -> None:
        super().__init__(config, shape)
        self.embed = nn.ModuleDict(
            {side: nn.Linear(shape.arity[side] * shape.dimension, config.width) for side in SIDES}
        )
        self.forwards, self.backwards = (
            nn.ModuleDict({side: nn.LSTM(config.width, config.width // 2, batch_first=True) for side in SIDES})
            for _ in range(2)
        )

    def read(self, batch: Batch) -> tuple[Tensor, None]:
        pooled = []
        for side in SIDES:
            grid, words = grid_of(batch, side), self.project(batch, side, self.embed[side])  # type: ignore[arg-type]
            counts, owner = grid.mask.sum(1), batch[f"{side}_owner"]
            mirror = (2 * counts.cumsum(0) - counts - 1)[owner] - torch.arange(len(words), device=words.device)
            for lstm, sequence in ((self.forwards[side], words), (self.backwards[side], words.index_select(0, mirror))):
                pooled.append(lstm(grid.pad(sequence))[0].masked_fill(~grid.mask[..., None], -1).amax(1))
        return torch.cat(pooled, dim=1), None
