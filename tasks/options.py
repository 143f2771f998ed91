"""What users can choose, declared once. Python calls, the command line and Prefect's parameters derive from it.

An option is a name, a type, a default and an `Option`. This module is light to import, for the command line's sake.
"""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

from hyperqa.warehouse import UserError

Link = Literal["annotated", "faces"]
Scenes = Literal["annotated", "detect", "off"]
Switch = Literal["auto", "on", "off"]
Seeds = Literal["linked", "all"]
Direction = Literal["auto", "forward", "both"]
Split = Literal["official", "grouped", "random"]
Wording = Literal["original", "paraphrased"]

DEFAULT_MAX_WALKS = 10_000
MOST_WALKS = 50_000_000
SAMPLE = str(Path(__file__).resolve().parent / "sample")


@dataclass(frozen=True)
class Option:
    """What a type and a default do not say about a parameter."""

    help: str
    metavar: str | None = None
    flag: str | None = None  # where it is not the parameter's name, as with `--entity` for `entities`
    between: tuple[float, float] | None = None  # both ends are allowed
    above: float | None = None
    below: float | None = None
    # A path is made absolute, so that a scheduled run finds it from any folder. `maybe` is a name or a path.
    path: Literal["always", "maybe"] | None = None

    def flag_of(self, name: str) -> str:
        return self.flag or "--" + name.replace("_", "-")

    def checked(self, name: str, kind: Any, value: Any) -> Any:
        """The value as it is used and stored."""
        flag, choices = self.flag_of(name), choices_of(kind)
        if choices and value not in choices:
            raise UserError(f"{flag} is one of {', '.join(choices)}, not {value!r}.")
        if self.between and not self.between[0] <= value <= self.between[1]:
            raise UserError(f"{flag} must be between {self.between[0]:,} and {self.between[1]:,}.")
        if self.above is not None and not value > self.above:
            raise UserError(f"{flag} must be above {self.above}.")
        if self.below is not None and not value < self.below:
            raise UserError(f"{flag} must be below {self.below}.")
        if self.path == "always" or (self.path == "maybe" and Path(value).expanduser().exists()):
            return absolute(value)
        return os.fspath(value) if isinstance(value, os.PathLike) else value


def absolute(path: str | Path) -> str:
    return str(Path(path).expanduser().resolve())


def choices_of(kind: Any) -> tuple[str, ...]:
    """The words that a `Literal`, or an optional one, allows."""
    literals = [member for member in (kind, *get_args(kind)) if get_origin(member) is Literal]
    return get_args(literals[0]) if literals else ()


def declared(owner: Any) -> dict[str, tuple[Any, Option]]:
    """The type and the `Option` of each of a class's or a function's options."""
    hints = get_type_hints(owner, include_extras=True)
    return {name: get_args(hint) for name, hint in hints.items() if get_origin(hint) is Annotated}


def checked(owner: Any, values: Mapping[str, Any]) -> dict[str, Any]:
    """Values as they are used and stored. A null stands for the default."""
    options, result = declared(owner), dict(values)
    for name, (kind, option) in options.items():
        if result.get(name) is not None:
            result[name] = option.checked(name, kind, result[name])
    return result


@dataclass(frozen=True)
class BuildOptions:
    source: str  # an absolute path, or a database's URL without its password
    format: Annotated[str | None, Option("such as tables, kvqa or fvqa (default: by the file names)", "NAME")] = None
    subset: Annotated[str | None, Option("such as PQ-2H, PQL-M or 3-hop", "NAME")] = None
    encoding: Annotated[str | None, Option("the text files' encoding, where the detected one is wrong", "NAME")] = None
    hops: Annotated[int | None, Option("longest walk (default: the subset's depth, else 3)", "N", between=(1, 6))] = (
        None
    )
    link: Annotated[Link | None, Option("who is in the photos (default: annotated where people are)")] = None
    face_model: Annotated[str, Option("an InsightFace pack", "NAME|DIR", path="maybe")] = "buffalo_l"
    face_threshold: Annotated[
        float | None, Option("the similarity that names a face (default: calibrated)", "COSINE", above=0, below=1)
    ] = None
    scenes: Annotated[Scenes | None, Option("scene graphs (default: annotated where the source has them)")] = None
    scene_model: Annotated[
        str | None, Option("a motifs run or checkpoint (default: the one in the package)", "RUN", path="maybe")
    ] = None
    detector: Annotated[str, Option("a Hugging Face model", "NAME|DIR", path="maybe")] = "facebook/detr-resnet-50"
    object_threshold: Annotated[
        float | None, Option("the score that lists an object (default: by the detector)", "SCORE", above=0, below=1)
    ] = None
    image_features: Annotated[Switch, Option("store features per photo; auto is on for annotated photos")] = "auto"
    images: Annotated[str | None, Option("the photos, if they are not in the source", "DIR", path="always")] = None
    seeds: Annotated[Seeds, Option("where walks start")] = "linked"
    direction: Annotated[Direction, Option("of walks; auto is both if the answers need it")] = "auto"
    max_walks: Annotated[
        int | None, Option(f"listed per seed (default: up to {DEFAULT_MAX_WALKS})", "N", between=(1, MOST_WALKS))
    ] = None
    # A database's URL as it was given. It is neither stored nor shown.
    secret_source: str | None = field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        checked(BuildOptions, vars(self))

    @property
    def address(self) -> str:
        """What a reader opens. It may hold a password, so messages name `source`."""
        return self.secret_source or self.source

    def stored(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "secret_source"}


@dataclass(frozen=True)
class TrainOptions:
    model: Annotated[str, Option("hyperqa, pointer, ht, u-gn, f-gn, motifs or a comparison model", "NAME")] = "hyperqa"
    preset: Annotated[str | None, Option("`paper` for the published settings", "NAME")] = None
    split: Annotated[Split | None, Option("of the questions (default: the source's own, else grouped)")] = None
    fold: Annotated[
        int, Option("which of the source's folds, or a salt for the other splits", "N", between=(0, 2**31 - 1))
    ] = 0
    seed: Annotated[
        int, Option("for the weights and the order of examples; never changes the split", "N", between=(0, 2**63 - 1))
    ] = 0
    epochs: Annotated[int | None, Option("default: by the number of questions", "N", above=0)] = None
    wording: Annotated[Wording, Option("of the questions")] = "original"
    vectors: Annotated[str | None, Option("GloVe or word2vec text (default: WordLlama)", "FILE", path="always")] = None
    settings: Annotated[dict[str, Any], Option("such as head=similarity", "NAME=VALUE", flag="--set")] = field(
        default_factory=dict
    )
    budget: float = 1.0  # the share of the epochs that is run

    def __post_init__(self) -> None:
        checked(TrainOptions, vars(self))
