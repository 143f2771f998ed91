"""What users can choose for a build or a training run. Light to import, for the command line's sake."""

from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from hyperqa.warehouse import UserError

Link = Literal["annotated", "faces"]
Scenes = Literal["annotated", "detect", "off"]
Switch = Literal["auto", "on", "off"]
Seeds = Literal["linked", "all"]
Direction = Literal["auto", "forward", "both"]
Split = Literal["official", "grouped", "random"]
Wording = Literal["original", "paraphrased"]

DEFAULT_MAX_WALKS = 10_000
DEFAULT_TOLERANCE = 0.01
DEFAULT_CRON = "0 3 * * *"
MOST_WALKS = 50_000_000


def check_choice(option: str, value: object, choices: object) -> None:
    if value is not None and value not in get_args(choices):
        raise UserError(f"--{option} is one of {', '.join(get_args(choices))}, not {value!r}.")


@dataclass(frozen=True)
class BuildOptions:
    """Paths are absolute, so that a scheduled rebuild finds them from any folder."""

    source: str
    format: str | None = None
    subset: str | None = None
    hops: int | None = None
    link: Link | None = None
    face_model: str = "buffalo_l"
    face_threshold: float | None = None
    scenes: Scenes | None = None
    scene_model: str | None = None
    detector: str = "facebook/detr-resnet-50"
    image_features: Switch = "auto"
    images: str | None = None
    seeds: Seeds = "linked"
    direction: Direction = "auto"
    max_walks: int | None = None

    def __post_init__(self) -> None:
        for option, choices in {
            "link": Link,
            "scenes": Scenes,
            "seeds": Seeds,
            "direction": Direction,
            "image_features": Switch,
        }.items():
            check_choice(option, getattr(self, option), choices)
        if self.hops is not None and not 1 <= self.hops <= 6:
            raise UserError("--hops must be between 1 and 6.")
        if self.max_walks is not None and not 1 <= self.max_walks <= MOST_WALKS:
            raise UserError(f"--max-walks must be between 1 and {MOST_WALKS:,}.")
        if self.face_threshold is not None and not 0 < self.face_threshold < 1:
            raise UserError("--face-threshold is a cosine similarity between 0 and 1.")


@dataclass(frozen=True)
class TrainOptions:
    model: str = "hyperqa"
    preset: str | None = None
    split: Split | None = None
    fold: int = 0
    seed: int = 0
    epochs: int | None = None
    wording: Wording = "original"
    vectors: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    budget: float = 1.0  # the share of the epochs that is run

    def __post_init__(self) -> None:
        check_choice("split", self.split, Split)
        check_choice("wording", self.wording, Wording)
        if not (0 <= self.fold < 2**31 and 0 <= self.seed < 2**63):
            raise UserError("--fold and --seed count from 0.")
        if not 0 < self.budget <= 1:
            raise UserError("--budget is a share, above 0 and at most 1.")
        if self.epochs is not None and self.epochs < 1:
            raise UserError("--epochs must be at least 1.")
