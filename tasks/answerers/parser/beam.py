"""Beam search over well-typed programs. It prunes by type alone, so the best reading may have an empty result."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from hyperqa.models.parser import Parser
from hyperqa.tasks.answerers.parser.batches import Batcher
from hyperqa.tasks.answerers.parser.sheet import Sheet
from hyperqa.tasks.programs.actions import Stack
from hyperqa.tasks.programs.menu import END

MAX_ACTIONS = 22
MAX_WIDTH = 32
QUESTIONS_PER_BATCH = 32


class Parse(NamedTuple):
    score: float  # log probability
    actions: tuple[int, ...]
    stacks: tuple[Stack, ...]  # before the first action, and after each


@torch.inference_mode()
def _search(network: Parser, batcher: Batcher, sheets: Sequence[Sheet], width: int, reach: float) -> list[list[Parse]]:
    encoded = network.encode(batcher.questions(sheets))
    size, menu_size, length = encoded.matches.shape[:3]
    device, rows = batcher.device, torch.arange(size, device=batcher.device)[:, None]
    live: list[list[Parse]] = [[Parse(0.0, (), ((),))] for _ in sheets]
    done: list[list[Parse]] = [[] for _ in sheets]
    inputs = encoded.words.new_zeros(size, 1, encoded.words.shape[-1])
    last = used = encoded.words.new_zeros(size, 1, length, 2)
    memory = None
    for _ in range(MAX_ACTIONS):
        count = inputs.shape[1]
        allowed, states = np.zeros((size, count, menu_size), bool), np.zeros((size, count), np.int64)
        so_far = np.full((size, count, 1), -np.inf, np.float32)
        for row, (sheet, parses) in enumerate(zip(sheets, live, strict=True)):
            for slot, parse in enumerate(parses):
                allowed[row, slot, : sheet.menu.size] = sheet.menu.allowed(parse.stacks[-1])
                states[row, slot] = sheet.menu.state(parse.stacks[-1])
                so_far[row, slot] = parse.score
        inputs = inputs + network.state(torch.from_numpy(states).to(device))
        decoded, memory = network.decoder(inputs.flatten(0, 1)[:, None], memory)
        scores = network.score(encoded, decoded.view(size, count, -1), last, used, torch.from_numpy(allowed).to(device))
        totals = torch.from_numpy(np.where(allowed, scores.cpu().numpy() + so_far, -np.inf)).flatten(1)
        best, places = (part.tolist() for part in totals.topk(min(2 * width, totals.shape[1])))
        ends = totals.view(size, count, menu_size)[..., END].tolist()
        parents, actions = np.zeros((2, size, width), np.int64)
        for row, sheet in enumerate(sheets):
            # Every program that could end here is kept, since the words that it leaves out may turn out to be noise.
            for slot, parse in enumerate(live[row]):
                if (score := ends[row][slot]) > -np.inf:
                    done[row].append(Parse(score, (*parse.actions, END), (*parse.stacks, parse.stacks[-1])))
            grown: list[Parse] = []
            floor = max([parse.score for parse in done[row]] + best[row][:1]) - reach
            for score, place in zip(best[row], places[row], strict=True):
                if score <= floor or len(grown) == width:
                    break
                slot, action = divmod(place, menu_size)
                parent = live[row][slot]
                stack = sheet.menu.apply(parent.stacks[-1], action)
                parse = Parse(score, (*parent.actions, action), (*parent.stacks, stack))
                if action != END:
                    parents[row, len(grown)], actions[row, len(grown)] = slot, action
                    grown.append(parse)
            live[row] = grown
        if not (grown_most := max(map(len, live))):
            break
        origins = torch.from_numpy(parents[:, :grown_most]).to(device)
        inputs, last = network.take(encoded, torch.from_numpy(actions[:, :grown_most]).to(device))
        used = used[rows, origins] + last
        memory = tuple(part[:, (rows * count + origins).flatten()] for part in memory)
    return [sorted(parses, reverse=True, key=lambda parse: parse.score)[: 4 * width] for parses in done]


def parse_all(
    network: Parser, batcher: Batcher, sheets: Sequence[Sheet], width: int, reach: float
) -> list[list[Parse]]:
    """Each question's programs, best first. None grows once it is `reach` below the best in log probability."""
    network.eval()
    order = sorted(range(len(sheets)), key=lambda row: len(sheets[row].tokens))
    found: dict[int, list[Parse]] = {}
    for first in range(0, len(order), QUESTIONS_PER_BATCH):
        rows = order[first : first + QUESTIONS_PER_BATCH]
        found.update(zip(rows, _search(network, batcher, [sheets[row] for row in rows], width, reach), strict=True))
    # The likeliest start may lead nowhere.
    if width < MAX_WIDTH and (lost := [row for row in order if not found[row]]):
        found.update(
            zip(lost, parse_all(network, batcher, [sheets[row] for row in lost], MAX_WIDTH, 2 * reach), strict=True)
        )
    return [found[row] for row in range(len(sheets))]
