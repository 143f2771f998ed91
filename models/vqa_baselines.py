"""fPMC (Hu et al. 2018): a question and image embedded together, scored by an inner product with each answer."""

import torch
from torch import Tensor, nn

from hyperqa.models.batching import Batch
from hyperqa.models.blocks import Dropout
from hyperqa.models.graph_batches import GraphConfig, choice_output
from hyperqa.models.training import Network

ATTENTION_LAYERS = 2
PLACE_RANGE = 2  # a cell's coordinates run from minus this to this


class Fpmc(Network):
    """With `channels`, an LSTM reads the question and stacked attention (Yang et al. 2016) reads the feature map."""

    def __init__(self, config: GraphConfig, dimension: int, image: int, channels: int) -> None:
        super().__init__()
        width = config.width
        self.channels = channels

        def mlp(inputs: int) -> nn.Sequential:
            return nn.Sequential(
                Dropout(config.dropout), nn.Linear(inputs, config.hidden), nn.ReLU(), nn.Linear(config.hidden, width)
            )

        self.answer = mlp(dimension)
        self.joint = mlp(width if channels else dimension + image)
        if channels:
            self.reader = nn.LSTM(dimension, width, batch_first=True)
            self.cell_in = nn.Linear(channels + 2, width)  # a cell's features, and its place
            self.keys = nn.ModuleList(nn.Linear(width, width) for _ in range(ATTENTION_LAYERS))
            self.queries = nn.ModuleList(nn.Linear(width, width) for _ in range(ATTENTION_LAYERS))
            self.weights = nn.ModuleList(nn.Linear(width, 1) for _ in range(ATTENTION_LAYERS))

    def _attend(self, batch: Batch, vectors: Tensor) -> Tensor:
        states, _ = self.reader(vectors[batch["word_text"]])  # [B, T, D]
        last = batch["word_mask"].sum(1) - 1
        query = states[torch.arange(len(states), device=last.device), last]  # [B, D]
        maps = batch["maps"]  # [B, side, side, C]
        axis = torch.linspace(-PLACE_RANGE, PLACE_RANGE, maps.shape[1], device=maps.device)
        places = torch.cartesian_prod(axis, axis).expand(len(maps), -1, -1)  # [B, G, 2]
        cells = self.cell_in(torch.cat([maps.flatten(1, 2), places], -1)).tanh()  # [B, G, D]
        for key, ask, weight in zip(self.keys, self.queries, self.weights, strict=True):
            attention = weight((key(cells) + ask(query)[:, None]).tanh()).softmax(1)  # [B, G, 1]
            query = query + (attention * cells).sum(1)
        return query

    def forward(self, batch: Batch) -> Batch:
        vectors = batch["vectors"] * batch["vectors"].shape[1] ** 0.5
        if self.channels:
            asked = self._attend(batch, vectors)
        elif "image" in batch:
            asked = torch.cat([vectors[batch["question"]], batch["image"]], -1)
        else:
            asked = vectors[batch["question"]]
        logits = self.answer(vectors[batch["choice_text"]]) @ self.joint(asked)[..., None]  # [B, C, 1]
        return choice_output(batch, logits[..., 0], binary=False)
