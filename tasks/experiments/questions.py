"""Training and scoring a model that answers questions."""

import logging
import math
from collections import Counter

import numpy as np
import polars as pl

from hyperqa.tasks.answerers.checkpoint import Checkpoint
from hyperqa.tasks.answerers.family import Asked, Family, Fitted, Plan, Recipe
from hyperqa.tasks.experiments.calibration import fit_calibration
from hyperqa.tasks.experiments.scoring import Evaluation, evaluate_part, marked, new_id, ranked_answers, relinked
from hyperqa.tasks.experiments.splits import default_split, labelled_questions
from hyperqa.tasks.experiments.taught import examined, taught_questions, with_taught
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.language.hashing import hashed
from hyperqa.tasks.linking.links import PICTURED, annotated_places, link_questions
from hyperqa.tasks.options import TrainOptions

CALIBRATION_QUESTIONS = 3000
CALIBRATION_RANKS = 3
ABOUT_SCENES = 0.25  # of the answered questions
log = logging.getLogger("hyperqa")
col = pl.col


def _calibration(checkpoint: Checkpoint, knowledge: Knowledge, validation: Asked) -> tuple[float, float]:
    stride = math.ceil(len(validation) / CALIBRATION_QUESTIONS)
    sample = validation.filter(col("question") % stride == 0)
    sample = relinked(checkpoint, knowledge, sample)
    answers = ranked_answers(checkpoint, knowledge, sample).drop_nulls("answer")
    answers = marked(knowledge, sample, answers.filter(col("rank") < CALIBRATION_RANKS))
    return fit_calibration(answers["probability"].to_numpy(), answers["correct"].to_numpy())


def _evaluate(checkpoint: Checkpoint, knowledge: Knowledge, asked: Asked) -> Evaluation:
    """Where faces were recognised and people are annotated too, score the paper's two settings side by side."""
    learned = col("fingerprint").is_in(pl.Series(checkpoint.learned_from).implode())
    test = asked.filter((col("part") == "test") & ~learned)
    evaluation = evaluate_part(checkpoint, knowledge, test)
    only_recognised = len(knowledge["faces"]) and not (knowledge["places"]["source"] == "photo").any()
    annotated = annotated_places(knowledge["photos"], knowledge["entities"]) if only_recognised else None
    if test and annotated is not None and len(annotated):
        oracle = Asked(test.questions, link_questions(knowledge, test.questions, annotated, knowledge["scene_objects"]))
        settings = {
            "accuracy_entity_linking": evaluation,
            "accuracy_oracle": evaluate_part(checkpoint, knowledge, oracle),
        }
        rows = [
            scored.metrics.filter(col("category").is_null(), metric="accuracy").with_columns(metric=pl.lit(name))
            for name, scored in settings.items()
        ]
        evaluation.metrics = pl.concat([evaluation.metrics, *rows])
    return evaluation


def are_about_scenes(knowledge: Knowledge) -> bool:
    """Whether many answered questions are about the objects in their photo: nobody in it is known, or they name one."""
    answered = knowledge["questions"].filter(col("answers").list.len() > 0)
    objects = knowledge["scene_objects"].filter(col("entity").is_null())
    labels = objects.group_by("image").agg(labels=col("name").filter(col("name") != "person").unique())
    words = pl.concat_list(col("text").str.to_lowercase().str.extract_all(r"\w+"), "answers")
    names_one = words.list.set_intersection("labels").list.len() > 0
    shows_nobody = ~col("image").is_in(knowledge["places"]["image"].implode())
    return len(answered.join(labels, on="image").filter(names_one | shows_nobody)) > ABOUT_SCENES * len(answered)


def _learned_teachings(checkpoint: Checkpoint, knowledge: Knowledge, taught: Asked) -> list[int]:
    """Those that the model now answers by itself, which re-evaluation holds it to."""
    learned = examined(checkpoint, knowledge, taught).filter("learned")["teaching"].to_list()
    missed = ", ".join(str(number) for number in taught.questions["teaching"] if number not in learned)
    rest = f" The others hold only as they were asked: teaching {missed}." if missed else ""
    log.info("The model learned %d of %d taught answers.%s", len(learned), len(taught), rest)
    return learned


def learn(
    kind: type[Recipe], knowledge: Knowledge, options: TrainOptions, plan: Plan
) -> tuple[Checkpoint, Fitted, Evaluation]:
    assert issubclass(kind, Family)
    split = options.split or default_split(knowledge["questions"])
    taught = taught_questions(knowledge)
    asked = with_taught(knowledge, labelled_questions(knowledge, split, options.fold, options.wording), taught)
    train = asked.filter(col("part") == "train")
    validation = asked.filter(col("part") == "val")
    fitted = kind.fit(knowledge, train, validation, plan)
    usable = train.questions.filter(kind.answerable(knowledge, train))
    seen = asked.filter(col("part") != "test")
    checkpoint = Checkpoint(
        run_id=new_id(),
        settings={"split": split, "pictured": bool(train.links["source"].is_in(PICTURED).any())},
        family=fitted.family,
        network=fitted.network,
        learned_from=np.unique(seen.questions["fingerprint"].to_numpy()),
        wordings=np.sort(hashed(set(seen.masked_wordings()))),
        answer_counts=dict(Counter(usable["answers"].explode().drop_nulls().to_list())),
    )
    if validation and not kind.calibrates_itself:
        checkpoint.calibration = _calibration(checkpoint, knowledge, validation)
    if taught:
        checkpoint.settings["taught"] = _learned_teachings(checkpoint, knowledge, taught)
    return checkpoint, fitted, _evaluate(checkpoint, knowledge, asked)


def score(checkpoint: Checkpoint, knowledge: Knowledge) -> Evaluation:
    settings = checkpoint.settings
    asked = labelled_questions(knowledge, settings["split"], settings["fold"], settings["wording"])
    return _evaluate(checkpoint, knowledge, asked)
