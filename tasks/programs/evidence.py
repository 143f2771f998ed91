"""Evidence as users see it: chains of names and relations, with `^relation` for a step backwards."""

import numpy as np

from hyperqa.tasks.programs.executor import Executor
from hyperqa.tasks.programs.nodes import Code, Program
from hyperqa.tasks.programs.proofs import IS_A, Proof
from hyperqa.tasks.programs.results import proofs

MAX_CHAINS = 60
Chain = list[str]


def _telling(proof: Proof) -> Proof:
    """Each path once. A class, or the bare name that opens a proof, is shown only where no fact names that node."""
    if len(proof) <= 1:
        return proof
    paths = list(dict.fromkeys(proof))
    closing = [paths.pop()] if isinstance(paths[-1][0], str) else []
    named = {node for path in paths if len(path) > 1 and path[1] != IS_A for node in path[::2]}
    chains = [path for path in paths if len(path) > 1 and (path[1] != IS_A or path[0] not in named)]
    bare = [path for path in paths[:1] if len(path) == 1 and not any(path[0] in chain[::2] for chain in chains)]
    return (chains + bare)[: MAX_CHAINS - len(closing)] + closing


def evidence(executor: Executor, program: Program, answers: list[Code] | None) -> list[list[Chain]]:
    """The chains behind each listed member of a set; or one list of chains, for a number, a truth or no `answers`.

    A number's last chain says what was made of the facts, as in ["count", "is", "3"].
    """
    world = executor.world
    shown = [_telling(proof) for proof in proofs(executor, program, answers)]
    paths = {path for proof in shown for path in proof}
    codes = [node for node in {node for path in paths for node in path[::2]} if not isinstance(node, str)]
    names = dict(zip(codes, world.names(np.array(codes, np.int32)), strict=True))
    steps = {step for path in paths for step in path[1::2]}
    labels = {step: world.label(step) for step in steps if not isinstance(step, str)}

    def spelt(path: tuple) -> Chain:
        chain = list(path)
        chain[::2] = [names.get(node, node) for node in path[::2]]
        chain[1::2] = [labels.get(step, step) for step in path[1::2]]
        return chain

    return [[spelt(path) for path in proof] for proof in shown]
