"""Graph networks for visual questions (Zhang et al. 2019), on Battaglia's block.

u-GN reads each candidate with the graph; f-GN reads the graph once and then compares candidates with the result.
Tensors carry a candidate axis C, which is 1 until a candidate has been mixed in, so that shared work is done once.

Shapes: B questions, N nodes, E edges, C candidates, W the word vectors' width.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hyperqa.models.batching import Batch
from hyperqa.models.blocks import Dropout
from hyperqa.models.graph_batches import GraphConfig, choice_output
from hyperqa.models.segments import NEVER, segment_max, segment_mean, segment_sizes, segment_sum
from hyperqa.models.training import Network

Input = Tensor | tuple[Tensor, Tensor]  # rows, or a table and the row of it that each takes

MANY_ROWS = 256  # from which finding a table's repeated rows costs less than projecting them
# What the default adds to the published function.
POOLS = 3  # mean, sum and maximum
SUM_SCALE = 2
LIKENESS_SCALE = 4  # cosines are weighted up by this, and projected vectors down, so that learning starts from likeness
SHARPNESS = 6  # a cosine to this power is near 0 for all but the same word
INPUT_DROPOUT = 3  # times the hidden layers' rate
OPENING_WORDS = 2  # which say what kind of answer is wanted
WORD_LIKENESSES = 2
CHOICE_LIKENESSES = 3
ECHOES = 2  # a candidate's likeness to the question's closest word, and to the whole question
POINTED = 4  # and to the picked nodes' names and attributes, each summed and normalised


class Update(nn.Module):
    """A one-hidden-layer MLP over joined inputs. Its first layer is split by input, so a table is projected once."""

    def __init__(self, inputs: list[int], outputs: int, config: GraphConfig) -> None:
        super().__init__()
        self.config = config
        self.first = nn.ModuleList(nn.Linear(size, config.hidden, bias=not place) for place, size in enumerate(inputs))
        self.norm = nn.BatchNorm1d(config.hidden) if config.published else nn.Identity()
        self.dropout = Dropout(config.dropout)
        self.last = nn.Linear(config.hidden, outputs)

    def _projected(self, inputs: tuple[Input, ...]) -> list[Tensor]:
        """The first layer's terms. Tables that are read by the same rows are added before they are spread."""
        sums: dict[tuple[int, bool], tuple[Tensor, Tensor | None]] = {}
        for layer, given in zip(self.first, inputs, strict=True):
            table, rows = given if isinstance(given, tuple) else (given, None)
            plain = table.is_cpu and not table.requires_grad and table.shape[1] == 1
            if self.config.published and plain and len(table) > MANY_ROWS:
                # Inputs are word vectors, and a batch repeats a few names many times. A GPU would wait for the count.
                table, same = table.unique(dim=0, return_inverse=True)
                rows = same if rows is None else same[rows]
            key = (id(rows), table.shape[1] > 1)
            projected = layer(table)
            sums[key] = (sums[key][0] + projected if key in sums else projected, rows)
        return [table if rows is None else table.index_select(0, rows) for table, rows in sums.values()]

    def hidden(self, *inputs: Input) -> Tensor:
        total, *terms = sorted(self._projected(inputs), key=lambda term: term.shape[1])
        for term in terms:
            total = total.add_(term) if total.shape == term.shape else term.add_(total)
        flat = total.flatten(0, 1)  # [rows * C, hidden]
        flat = self.norm(flat) if self.config.published and (len(flat) > 1 or not self.training) else flat.clone()
        if self.training and self.dropout.dropped:
            # ReLU passes no gradient to a zero, so dropping before it needs no record and no copy of this large tensor.
            flat.detach().masked_fill_(self.dropout.kept(flat).logical_not(), 0)
        return flat.relu_().view_as(total)

    def finish(self, hidden: Tensor) -> Tensor:
        return F.linear(hidden, self.last.weight * self.dropout.scale, self.last.bias)

    def forward(self, *inputs: Input) -> Tensor:
        return self.finish(self.hidden(*inputs))


class GraphBlock(nn.Module):
    """e' = f(e, subject, object, u); v' = f(v, incoming e', u); u' = f(all e', all v', u). With no outputs, no u'."""

    def __init__(self, edge: int, node: int, whole: list[int], outputs: int, config: GraphConfig) -> None:
        super().__init__()
        self.config = config
        pools = 1 if config.published else POOLS
        pooled_edges = [edge * pools] if config.edges else []
        self.edge = Update([edge, node, node, *whole], edge, config) if config.edges else None
        self.node = Update([node, *pooled_edges, *whole], node, config)
        self.whole = Update([*pooled_edges, node * pools, *whole], outputs, config) if outputs else None

    def _pool(self, rows: Tensor, segment: Tensor, count: int) -> Tensor:
        """Means lose counts, so the default adds sums and maxima."""
        mean = segment_mean(rows, segment, count)
        if self.config.published:
            return mean
        return torch.cat([mean, segment_sum(rows, segment, count) / SUM_SCALE, segment_max(rows, segment, count)], -1)

    def forward(
        self, batch: Batch, e: Tensor, v: Tensor, u: list[Tensor], last: bool
    ) -> tuple[Tensor, Tensor, list[Tensor]]:
        node_owner = batch["node_owner"]
        edge_owner = batch["edge_owner"]
        graphs = len(u[0])
        incoming = []
        all_edges = []
        if self.edge is not None:
            ends = [(v, batch["edge_subject"]), (v, batch["edge_object"])]
            e = self.edge(e, *ends, *((part, edge_owner) for part in u))  # [E, C, edge]
            incoming.append(self._pool(e, batch["edge_object"], len(v)))
            all_edges.append(self._pool(e, edge_owner, graphs))
        hidden = self.node.hidden(v, *incoming, *((part, node_owner) for part in u))  # [N, C, hidden]
        if self.whole is None:
            return e, self.node.finish(hidden), []
        if last and self.config.published:  # only the mean of v' is needed, and a mean commutes with the last layer
            has_nodes = segment_sizes(node_owner, graphs) > 0
            all_nodes = self.node.finish(segment_mean(hidden, node_owner, graphs)) * has_nodes[:, None, None]
        else:
            v = self.node.finish(hidden)
            all_nodes = self._pool(v, node_owner, graphs)
        return e, v, [self.whole(*all_edges, all_nodes, *u)]


class Texts(NamedTuple):
    """A batch's word vectors."""

    question: Tensor  # [B, 1, W]
    choices: Tensor  # [B, C, W]
    names: Tensor  # [N, W]
    attributes: Tensor  # [N, W]
    edges: Tensor  # [E, W]


class GraphNetwork(Network):
    def __init__(self, config: GraphConfig, dimension: int, image: int, *, factorised: bool) -> None:
        super().__init__()
        self.config = config
        self.factorised = factorised
        self.scale = dimension**0.5
        node = 2 * dimension if config.attributes else dimension
        if config.published:
            edge = embedding = dimension
            whole = [size for size in (0 if factorised else dimension, image, dimension) if size]
        else:
            embedding = width = config.width
            self.node_in = nn.Linear(node, width)
            self.edge_in = nn.Linear(dimension, width)
            self.question_in = nn.Linear(3 * dimension, width)
            self.choice_in = nn.Linear(dimension, width)
            self.image_in = nn.Linear(max(image, 1), width)
            self.input_dropout = Dropout(INPUT_DROPOUT * config.dropout)
            self.word_weight = nn.Linear(dimension, 1)
            likenesses = WORD_LIKENESSES if factorised else WORD_LIKENESSES + CHOICE_LIKENESSES
            node = width + 2 * likenesses  # of its name, and of its attributes
            edge = width + likenesses
            whole = [size for size in (width, width if image else 0, 0 if factorised else 2 * width + ECHOES) if size]
            self.gate = nn.Linear(node, 2)
        outputs = embedding if factorised else 1
        if config.graph:
            # An inner block's u' joins the question; it does not replace it.
            inner = embedding if config.inner_global else 0
            self.blocks = nn.ModuleList()
            for number in range(1, config.blocks + 1):
                handed = [inner] if inner and number > 1 else []
                self.blocks.append(
                    GraphBlock(edge, node, whole + handed, outputs if number == config.blocks else inner, config)
                )
        else:
            self.alone = Update(whole, outputs, config)
        if factorised:
            self.answer = Update([dimension], embedding, config)
            added = [] if config.published else [POINTED + ECHOES]
            self.compare = Update([embedding] * 4 + added, 1, config)

    def _likeness(self, texts: Tensor, owner: Tensor, words: Tensor, choices: Tensor) -> Tensor:
        """Cosines of nodes or edges with their question's closest word and, in u-GN, each candidate: [rows, C, k]."""
        asked = torch.einsum("nw,ntw->nt", texts, words[owner]).amax(1).clamp(min=0)[:, None, None]
        parts = [asked, asked**SHARPNESS]
        if not self.factorised:
            offered = torch.einsum("nw,ncw->nc", texts, choices[owner]).clamp(min=0)[..., None]
            parts = [*(part.expand_as(offered) for part in parts), offered, offered**2, offered**SHARPNESS]
        return LIKENESS_SCALE * torch.cat(parts, dim=-1)

    def _narrowed(self, layer: nn.Linear, vectors: Tensor) -> Tensor:
        return layer(self.input_dropout(self.scale * vectors))

    def _published_inputs(self, batch: Batch, texts: Texts) -> tuple[Tensor, Tensor, list[Tensor]]:
        v = torch.cat([texts.names, texts.attributes], -1) if self.config.attributes else texts.names
        choices = [] if self.factorised else [texts.choices]
        image = [batch["image"][:, None]] if "image" in batch else []
        return texts.edges[:, None], v[:, None], [*choices, *image, texts.question]

    def _default_inputs(self, batch: Batch, texts: Texts, echo: Tensor) -> tuple[Tensor, Tensor, list[Tensor]]:
        e, v, _ = self._published_inputs(batch, texts)
        words = batch["vectors"][batch["word_text"]]  # [B, T, W]
        weights = self.word_weight(words * self.scale).masked_fill(~batch["word_mask"][..., None], NEVER).softmax(1)
        opening = words[:, :OPENING_WORDS].mean(1, True)
        stressed = (weights * words).sum(1, True)
        asked = self._narrowed(self.question_in, torch.cat([texts.question, opening, stressed], -1))  # [B, 1, D]
        offered = self._narrowed(self.choice_in, texts.choices)  # [B, C, D]
        u = [asked]
        if "image" in batch:
            u.append(self.image_in(self.input_dropout(batch["image"][:, None])))
        if not self.factorised:
            u.append(torch.cat([offered, offered * asked, echo], -1))

        by_name = self._likeness(texts.names, batch["node_owner"], words, texts.choices)
        by_attributes = self._likeness(texts.attributes, batch["node_owner"], words, texts.choices)
        by_relation = self._likeness(texts.edges, batch["edge_owner"], words, texts.choices)
        v = self._narrowed(self.node_in, v).expand(-1, by_name.shape[1], -1) / LIKENESS_SCALE
        e = self._narrowed(self.edge_in, e).expand(-1, by_relation.shape[1], -1) / LIKENESS_SCALE
        return torch.cat([e, by_relation], -1), torch.cat([v, by_name, by_attributes], -1), u

    def _echo(self, batch: Batch, texts: Texts) -> Tensor:
        """[B, C, ECHOES]."""
        closest_word = (texts.choices @ batch["vectors"][batch["word_text"]].mT).amax(-1, True)
        return LIKENESS_SCALE * torch.cat([closest_word, texts.choices @ texts.question.mT], -1)

    def _pointed(self, batch: Batch, v: Tensor, texts: Texts) -> Tensor:
        """f-GN's graph also answers in words: the names and attributes of the nodes that it picks. [B, C, POINTED]."""
        choices = texts.choices
        if not self.config.graph:
            return choices.new_zeros(*choices.shape[:2], POINTED)
        spoken = torch.stack([texts.names, texts.attributes], dim=1)  # [N, 2, W]
        picked = self.gate(v[:, 0]).sigmoid()[..., None] * spoken
        said = segment_sum(picked, batch["node_owner"], len(choices))  # [B, 2, W]
        direction = F.normalize(said, dim=-1, eps=1e-3)
        return LIKENESS_SCALE * torch.cat([choices @ said.mT, choices @ direction.mT], -1)

    def forward(self, batch: Batch) -> Batch:
        config = self.config
        vectors = batch["vectors"]
        texts = Texts(
            question=vectors[batch["question"]][:, None],
            choices=vectors[batch["choice_text"]],
            names=vectors[batch["node_text"]],
            attributes=vectors[batch["node_attributes"]] * config.attributes,
            edges=vectors[batch["edge_text"]],
        )
        if config.published:
            e, v, u = self._published_inputs(batch, texts)
        else:
            echo = self._echo(batch, texts)
            e, v, u = self._default_inputs(batch, texts, echo)

        if config.graph:
            handed: list[Tensor] = []
            for block in self.blocks:
                e, v, handed = block(batch, e, v, u + handed, block is self.blocks[-1])
            (result,) = handed
        else:
            result = self.alone(*u)

        if self.factorised:
            choices = texts.choices if config.published else self.input_dropout(self.scale * texts.choices)
            answers = self.answer(choices)  # [B, C, D]
            compared = [result, answers, (result - answers).abs(), result * answers]
            if not config.published:
                compared.append(torch.cat([self._pointed(batch, v, texts), echo], -1))
            result = self.compare(*compared)
        return choice_output(batch, result[..., 0], binary=config.published)
