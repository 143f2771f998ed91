"""The default model, from a knowledge base and any answered questions to checked answers."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import polars as pl
import pyarrow as pa

from hyperqa.models.parser import Parser, ParserConfig
from hyperqa.models.training import Network
from hyperqa.tasks.answerers.family import ANSWERS, Asked, Family, Fitted, Plan
from hyperqa.tasks.answerers.parser.doubts import MANY_PHOTOS
from hyperqa.tasks.answerers.parser.learning import Course
from hyperqa.tasks.answerers.parser.replies import Replier, Row
from hyperqa.tasks.answerers.parser.setting import Learned, Setting
from hyperqa.tasks.answerers.parser.weights import new_network
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.language.vectors import Vectors
from hyperqa.tasks.programs import photos
from hyperqa.tasks.programs.world import World

_CHAINS = pa.large_list(pa.large_list(pa.large_string()))
_QUESTIONS_AT_ONCE = 512
col = pl.col


class ParserFamily(Family):
    calibrates_itself = True

    def __init__(self, config: dict[str, Any], vocabulary: dict[str, Any], vectors: Vectors) -> None:
        super().__init__(config, vocabulary, vectors)
        self._learned = Learned.from_json(vocabulary)
        self._setting: Setting | None = None

    @classmethod
    def fit(cls, knowledge: Knowledge, train: Asked, validation: Asked, plan: Plan) -> Fitted:
        config = ParserConfig(**plan.config)  # type: ignore[arg-type]
        course = Course(knowledge, config, plan, train, validation)
        course.run()
        family = cls(asdict(config), asdict(course.setting.learned), plan.vectors)
        family._setting = course.setting
        tables = {"practice_questions": course.practised()}
        return Fitted(family, course.network, course.schedule, course.history, tables)

    @classmethod
    def answerable(cls, knowledge: Knowledge, asked: Asked) -> pl.Expr:
        return pl.lit(True)

    def network(self) -> Network:
        learned = self._learned
        return new_network(ParserConfig(**self.config), self.vectors.dimension, learned.words, learned.items)

    def _settings(self, knowledge: Knowledge, asked: Asked) -> Iterator[tuple[Setting, pl.Series]]:
        """The warehouse's own world; and for a question about one photo's scene, a world with that photo alone."""
        if self._setting is None or self._setting.world.knowledge.files != knowledge.files:
            self._setting = Setting(World(knowledge.stored), self._learned, self.vectors)
        questions = asked.questions
        of_scene = pl.Series([False] * len(questions))
        if questions["image"].null_count() < len(questions):
            has_objects = questions["image"].is_in(knowledge["scene_objects"]["image"].implode())
            of_scene = (has_objects & ~questions["text"].str.contains(f"(?i){MANY_PHOTOS.pattern}")).fill_null(False)
        if not of_scene.all():
            yield self._setting, ~of_scene
        for image in questions["image"].filter(of_scene).unique(maintain_order=True):
            alone = knowledge.replacing(**{table: knowledge[table].filter(image=image) for table in photos.TABLES})
            world = self._setting.world.with_knowledge(alone)
            yield Setting(world, self._learned, self.vectors), of_scene & (questions["image"] == image)

    def _rows(self, network: Parser, setting: Setting, asked: Asked) -> Iterator[list[Row]]:
        replier = Replier(setting.executor, setting.learned.wordings, setting.learned.calibration)
        sheets = setting.reader.read_all(asked)
        found = setting.readings(network, sheets, self.config["beam"])
        choices, images = asked.questions["choices"].to_list(), asked.questions["image"].is_not_null()
        return map(replier.reply, sheets, found, choices, images)

    def answer(self, network: Network, knowledge: Knowledge, asked: Asked) -> pl.DataFrame:
        assert isinstance(network, Parser)
        replies: dict[int, list[Row]] = {}
        for setting, chosen in self._settings(knowledge, asked):
            numbers = chosen.arg_true().to_list()
            for first in range(0, len(numbers), _QUESTIONS_AT_ONCE):
                some = numbers[first : first + _QUESTIONS_AT_ONCE]
                part = asked if len(some) == len(asked) else asked.filter(col("question").is_in(some))
                replies.update(zip(some, self._rows(network, setting, part), strict=True))
        rows = [row | {"question": number} for number in sorted(replies) for row in replies[number]]
        columns = {name: [row.get(name) for row in rows] for name in ANSWERS}
        evidence = pl.Series("evidence", pa.array(columns.pop("evidence"), _CHAINS))
        return pl.DataFrame(columns, {name: ANSWERS[name] for name in columns}).with_columns(evidence)
