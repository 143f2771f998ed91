"""Graph networks for visual questions (Zhang et al. 2019), on Battaglia's block.

u-GN reads each candidate with the graph; f-GN reads the graph once and then compares candidates with the result.
Tensors carry a candidate axis C, which is 1 until a candidate has been mixed in, so that shared work is done once.

Shapes: B questions, N nodes, E edges, C candidates, W the word vectors' width.
"""

import torch
from torch import Tensor, nn

from hyperqa.models.batching import Batch
from hyperqa.models.blocks import Dropout
from hyperqa.models.graph_batches import GraphConfig, choice_output
from hyperqa.models.segments import segment_max, segment_mean, segment_sizes, segment_sum
from hyperqa.models.training import Network

Part = Tensor | tuple[Tensor, Tensor]  # rows, or a table and the row of it that each takes


class Update(nn.Module):
    """A one-hidden-layer MLP over concatenated parts. Its first layer is split by part, so a table is projected
    once.
    """

    def __init__(self, parts: list[int], outputs: int, config: GraphConfig) -> None:
        super().__init__()
        self.config = config
        self.first = nn.ModuleList(nn.Linear(size, config.hidden, bias=not place) for place, size in enumerate(parts))
        self.norm = nn.BatchNorm1d(config.hidden) if config.published else nn.Identity()
        self.dropout, self.last = Dropout(config.dropout), nn.Linear(config.hidden, outputs)

    def hidden(self, *parts: Part) -> Tensor:
        sums: dict[tuple[int, bool], tuple[Tensor, Tensor | None]] = {}
        for layer, part in zip(self.first, parts, strict=True):
            table, rows = part if isinstance(part, tuple) else (part, None)
            plain = table.is_cpu and not table.requires_grad and table.shape[1] == 1
            if self.config.published and plain and len(table) > 256:
                # Inputs are word vectors, and a batch repeats a few names many times. A GPU would wait for the count.
                table, same = table.unique(dim=0, return_inverse=True)
                rows = same if rows is None else same[rows]
            key, projected = (id(rows), table.shape[1] > 1), layer(table)
            sums[key] = (sums[key][0] + projected if key in sums else projected, rows)
        terms = sorted(
            (table if rows is None else table.index_select(0, rows) for table, rows in sums.values()),
            key=lambda term: term.shape[1],
        )
        total = terms[0]
        for term in terms[1:]:
            total = total.add_(term) if total.shape == term.shape else term.add_(total)
        flat = total.flatten(0, 1)  # [rows * C, hidden]
        flat = self.norm(flat) if self.config.published and (len(flat) > 1 or not self.training) else flat.clone()
        if self.training and self.dropout.dropped:
            # ReLU passes no gradient to a zero, so dropping before it needs no record and no copy of this large tensor.
            flat.detach().masked_fill_(self.dropout.kept(flat).logical_not(), 0)
        return flat.relu_().view_as(total)

    def finish(self, hidden: Tensor) -> Tensor:
        return nn.functional.linear(hidden, self.last.weight * self.dropout.scale, self.last.bias)

    def forward(self, *parts: Part) -> Tensor:
        return self.finish(self.hidden(*parts))


class GraphBlock(nn.Module):
    """e' = f(e, subject, object, u); v' = f(v, incoming e', u); u' = f(all e', all v', u)."""

    def __init__(self, edge: int, node: int, whole: list[int], outputs: int, config: GraphConfig) -> None:
        super().__init__()
        self.config, pools = config, 1 if config.published else 3
        self.edge = Update([edge, node, node, *whole], edge, config) if config.edges else None
        self.node = Update([node, *[edge * pools] * config.edges, *whole], node, config)
        self.whole = Update([*[edge * pools] * config.edges, node * pools, *whole], outputs, config)

    def _pool(self, rows: Tensor, segment: Tensor, count: int) -> Tensor:
        """Means lose counts, so the default adds sums and maxima."""
        mean = segment_mean(rows, segment, count)
        return (
            mean
            if self.config.published
            else torch.cat([mean, segment_sum(rows, segment, count) / 2, segment_max(rows, segment, count)], -1)
        )

    def forward(self, batch: Batch, e: Tensor, v: Tensor, u: list[Tensor], last: bool) -> tuple[Tensor, Tensor, Tensor]:
        node_owner, edge_owner, graphs = batch["node_owner"], batch["edge_owner"], len(u[0])
        incoming, all_edges = [], []
        if self.edge is not None:
            e = self.edge(
                e, (v, batch["edge_subject"]), (v, batch["edge_object"]), *((part, edge_owner) for part in u)
            )  # [E, C, edge]
            incoming, all_edges = [self._pool(e, batch["edge_object"], len(v))], [self._pool(e, edge_owner, graphs)]
        hidden = self.node.hidden(v, *incoming, *((part, node_owner) for part in u))  # [N, C, hidden]
        if last and self.config.published:  # only the mean of v' is needed, and a mean commutes with the last layer
            all_nodes = (
                self.node.finish(segment_mean(hidden, node_owner, graphs))
                * (segment_sizes(node_owner, graphs) > 0)[:, None, None]
            )
        else:
            v = self.node.finish(hidden)
            all_nodes = self._pool(v, node_owner, graphs)
        return e, v, self.whole(*all_edges, all_nodes, *u)


class GraphNetwork(Network):
    def __init__(self, config: GraphConfig, dimension: int, image: int, *, factorised: bool) -> None:
        super().__init__()
        self.config, self.factorised, width = config, factorised, config.width
        node, edge = dimension * (1 + config.attributes), dimension
        whole = [*[dimension] * (not factorised), *[image] * bool(image), dimension]
        embedding = dimension
        if not config.published:
            self.likenesses = 2 + 3 * (not factorised)
            self.node_in, self.edge_in = nn.Linear(node, width), nn.Linear(edge, width)
            self.question_in, self.choice_in = nn.Linear(3 * dimension, width), nn.Linear(dimension, width)
            self.image_in, self.input_dropout = nn.Linear(max(image, 1), width), Dropout(3 * config.dropout)
            self.word_weight = nn.Linear(dimension, 1)
            node, edge = width + 2 * self.likenesses, width + self.likenesses
            whole, embedding = [width] * (1 + bool(image)) + [2 * width + 2] * (not factorised), width
            self.gate = nn.Linear(node, 2)
        outputs = embedding if factorised else 1
        if config.graph:
            # An inner block's u' joins the question; it does not replace it.
            self.blocks = nn.ModuleList(
                GraphBlock(
                    edge,
                    node,
                    whole + [embedding] * bool(place),
                    outputs if place == config.blocks - 1 else embedding,
                    config,
                )
                for place in range(config.blocks)
            )
        else:
            self.alone = Update(whole, outputs, config)
        if factorised:
            self.answer = Update([dimension], embedding, config)
            self.compare = Update([embedding] * 4 + [6] * (not config.published), 1, config)

    def _likeness(self, texts: Tensor, owner: Tensor, words: Tensor, choices: Tensor) -> Tensor:
        """Cosines of each node or edge with its question's closest word and, in u-GN, with each candidate: [rows,
        C, k].
        """
        asked = torch.einsum("nw,ntw->nt", texts, words[owner]).amax(1).clamp(min=0)[:, None, None]
        parts = [asked, asked**6]
        if not self.factorised:
            offered = torch.einsum("nw,ncw->nc", texts, choices[owner]).clamp(min=0)[..., None]
            parts = [*(part.expand_as(offered) for part in parts), offered, offered**2, offered**6]
        return 4 * torch.cat(parts, dim=-1)

    def forward(self, batch: Batch) -> Batch:
        vectors, config = batch["vectors"], self.config
        scale = vectors.shape[1] ** 0.5
        question, choices, names = (
            vectors[batch["question"]][:, None],
            vectors[batch["choice_text"]],
            vectors[batch["node_text"]],
        )
        attributes = vectors[batch["node_attributes"]]
        v = torch.cat([names, attributes], -1)[:, None] if config.attributes else names[:, None]  # [N, 1, node]
        e = vectors[batch["edge_text"]][:, None]  # [E, 1, W]
        image = [batch["image"][:, None]] if "image" in batch else []
        if config.published:
            u = [*[choices] * (not self.factorised), *image, question]
        else:
            words, owner, drop = (
                vectors[batch["word_text"]],
                batch["node_owner"],
                self.input_dropout,
            )  # words: [B, T, W]
            weights = self.word_weight(words * scale).masked_fill(~batch["word_mask"][..., None], -1e4).softmax(1)
            asked = self.question_in(
                drop(scale * torch.cat([question, words[:, :2].mean(1, True), (weights * words).sum(1, True)], -1))
            )
            offered = self.choice_in(drop(scale * choices))  # [B, C, D]
            echo = 4 * torch.cat([(choices @ words.mT).amax(-1, True), choices @ question.mT], -1)  # [B, C, 2]
            u = [
                asked,
                *(self.image_in(drop(part)) for part in image),
                *[torch.cat([offered, offered * asked, echo], -1)] * (not self.factorised),
            ]
            alike = torch.cat(
                [self._likeness(texts, owner, words, choices) for texts in (names, attributes * config.attributes)], -1
            )
            related = self._likeness(e[:, 0], batch["edge_owner"], words, choices)
            v = torch.cat([self.node_in(drop(v * scale)).expand(-1, alike.shape[1], -1) / 4, alike], -1)
            e = torch.cat([self.edge_in(drop(e * scale)).expand(-1, related.shape[1], -1) / 4, related], -1)

        if config.graph:
            inner: list[Tensor] = []
            for block in self.blocks:
                e, v, result = block(batch, e, v, u + inner, block is self.blocks[-1])
                inner = [result]
        else:
            result = self.alone(*u)
        if self.factorised:
            answers = self.answer(choices if config.published else drop(scale * choices))  # [B, C, D]
            parts = [result, answers, (result - answers).abs(), result * answers]
            if not config.published:
                parts.append(torch.cat([self._pointed(batch, v, names, attributes, choices), echo], -1))
            result = self.compare(*parts)
        return choice_output(batch, result[..., 0], binary=config.published)

    def _pointed(self, batch: Batch, v: Tensor, names: Tensor, attributes: Tensor, choices: Tensor) -> Tensor:
        """f-GN's graph also answers in words: the names and attributes of the nodes that it picks. [B, C, 4]."""
        if not self.config.graph:
            return choices.new_zeros(*choices.shape[:2], 4)
        picked = self.gate(v[:, 0]).sigmoid()[..., None] * torch.stack(
            [names, attributes * self.config.attributes], dim=1
        )  # [N, 2, W]
        said = segment_sum(picked, batch["node_owner"], len(choices))
        return 4 * torch.cat([choices @ said.mT, choices @ nn.functional.normalize(said, dim=-1, eps=1e-3).mT], -1)
