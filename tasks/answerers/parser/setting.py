"""What a run has learned besides its weights, and all that it builds from that over one commit's facts."""

from dataclasses import dataclass, field, replace
from typing import Any

from hyperqa.models.devices import best_device
from hyperqa.models.parser import Parser
from hyperqa.tasks.answerers.parser.accounting import Taught
from hyperqa.tasks.answerers.parser.batches import Batcher
from hyperqa.tasks.answerers.parser.beam import parse_all
from hyperqa.tasks.answerers.parser.matching import Matcher
from hyperqa.tasks.answerers.parser.reader import Reader
from hyperqa.tasks.answerers.parser.readings import EMPTY_RESULT, UNLIKE_PRACTICE, Calibration, Reading, readings
from hyperqa.tasks.answerers.parser.sheet import Sheet
from hyperqa.tasks.answerers.parser.weights import numbered
from hyperqa.tasks.answerers.parser.wordings import Wordings
from hyperqa.tasks.language.quantities import Quantity
from hyperqa.tasks.language.vectors import Vectors
from hyperqa.tasks.programs.actions import Amount
from hyperqa.tasks.programs.executor import Executor
from hyperqa.tasks.programs.schema import Schema
from hyperqa.tasks.programs.sql import spell
from hyperqa.tasks.programs.vocabulary import Vocabulary
from hyperqa.tasks.programs.world import World

REACH = 9.0  # of the beam, in log probability below its best program


@dataclass
class Learned:
    """All by name, so that it holds in a later commit too."""

    words: list[str]  # stems with an embedding
    items: list[str]  # see `Reader.item_names`
    taught: Taught = field(default_factory=dict)
    wordings: Wordings = field(default_factory=Wordings)
    thresholds: list[float] = field(default_factory=list)
    empty_cost: float = EMPTY_RESULT
    calibration: Calibration = UNLIKE_PRACTICE

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Learned":
        return replace(cls(**stored), wordings=Wordings(**stored["wordings"]))


class Setting:
    def __init__(self, world: World, learned: Learned, vectors: Vectors) -> None:
        self.world, self.learned = world, learned
        self.executor = Executor(world)
        self.vocabulary = Vocabulary(Schema(world))
        self.matcher = Matcher(self.vocabulary, vectors)
        self.reader = Reader(self.matcher)
        self.refresh()

    def refresh(self) -> None:
        """Take up a change in what was learned."""
        learned = self.learned
        self.reader.thresholds = [
            Amount(Quantity(0, 0, "number", value, value), spell(value)) for value in learned.thresholds
        ]
        self.reader.wordings = learned.wordings.ops()
        self.batcher = Batcher(self.reader, numbered(learned.words), numbered(learned.items), best_device())

    def readings(self, network: Parser, sheets: list[Sheet], width: int) -> list[list[Reading]]:
        parses = parse_all(network, self.batcher, sheets, width, REACH)
        taught, empty_cost = self.learned.taught, self.learned.empty_cost
        return [
            readings(self.matcher, self.executor, *read, taught, empty_cost)
            for read in zip(sheets, parses, strict=True)
        ]
