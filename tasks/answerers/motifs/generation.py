"""Scene graphs for detected boxes, from a trained run or from the model that ships in the package."""

from pathlib import Path

import numpy as np
import polars as pl

from hyperqa.tasks.answerers.checkpoint import load_checkpoint
from hyperqa.tasks.answerers.motifs.family import MotifsFamily
from hyperqa.tasks.answerers.motifs.tables import detected, image_fingerprints, image_folds
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.warehouse import UserError
from hyperqa.warehouse.schemas import conform

MIN_RELATION_SCORE = 0.1


class GraphMaker:
    def __init__(self, folder: Path) -> None:
        self.checkpoint = load_checkpoint(folder)
        if not isinstance(self.checkpoint.family, MotifsFamily):
            raise UserError(
                f"--scene-model needs a run of motifs or freq, and {self.checkpoint.run_id} is "
                f"{self.checkpoint.settings['model']}."
            )
        self.family = self.checkpoint.family

    def refuse_if_it_saw_the_test_images(self, tables: Knowledge) -> None:
        """A question set without a split of its own can put any of its images in a test part."""
        asked = (
            tables["questions"]
            .drop_nulls("image")
            .select("image")
            .unique()
            .join(image_folds(tables), on="image", how="left")
        )
        tested = asked.filter(pl.col("folds").list.contains("test").fill_null(True))["image"].sort()
        seen = tested.filter(np.isin(image_fingerprints(tested), self.checkpoint.learned_from))
        if len(seen):
            raise UserError(
                f"The scene model {self.checkpoint.run_id} learned from {len(seen):,} of this source's "
                f"test images, such as {seen[0]}, "
                "so its graphs would give their annotations away. Train `motifs` on this source's own "
                "split, and pass that run with --scene-model."
            )

    def graphs(self, tables: Knowledge) -> tuple[pl.DataFrame, pl.DataFrame]:
        found = self.family.generate(
            self.checkpoint.network, tables, detected(tables), relabel=True, floor=MIN_RELATION_SCORE
        )
        return conform("scene_objects", found.objects), conform("scene_relations", found.relations)
