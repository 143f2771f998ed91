"""The models by name, and their settings."""

import math
import tomllib
from dataclasses import asdict, dataclass, field, fields
from importlib.resources import files
from typing import TypedDict

from hyperqa.models.classifier import HypergraphConfig
from hyperqa.models.graph_batches import GraphConfig
from hyperqa.models.motifs import MotifsConfig
from hyperqa.models.parser import ParserConfig
from hyperqa.models.pointer import PointerConfig
from hyperqa.models.training import Schedule
from hyperqa.tasks.answerers.family import Recipe, Setting, Settings
from hyperqa.tasks.answerers.graph_networks.family import AttentionFamily, FactorisedFamily, FpmcFamily, GraphFamily
from hyperqa.tasks.answerers.hypergraphs import NETWORKS, HypergraphFamily
from hyperqa.tasks.answerers.motifs.family import FrequencyFamily, MotifsFamily
from hyperqa.tasks.answerers.parser.family import ParserFamily
from hyperqa.tasks.answerers.pointer.family import PointerFamily
from hyperqa.warehouse import UserError


@dataclass(frozen=True)
class Model:
    family: type[Recipe]
    config: type  # a dataclass, whose fields `--set` can change
    settings: Settings = field(default_factory=dict)  # what makes it this model of its family


class Preset(TypedDict, total=False):
    """A model's published settings for one data set."""

    config: Settings
    schedule: Settings
    by_hops: dict[str, list[Setting]]  # config, with one value for each number of hops


def _compared(**settings: Setting) -> Model:
    """A comparison model is narrower by default than published, so that it trains quickly on a CPU."""
    return Model(HypergraphFamily, HypergraphConfig, {"width": 128, "max_words": 120} | settings)


_WORDS: Settings = {"question_unit": "word", "knowledge_unit": "word"}
_CHOICES = {
    "network": tuple(NETWORKS),
    **dict.fromkeys(_WORDS, ("hyperedge", "word")),
    "head": ("mlp", "similarity"),
    "shape": ("one-cycle", "constant", "plateau"),
}
_KINDS: dict[object, str] = {int: "a whole number", float: "a number from 0 up", bool: "true or false", str: "a word"}
_MAY_BE_ZERO = ("self_blocks", "guided_blocks")
_MAX_DROPOUT = 0.95
_NO_GRAPH: Settings = {"graph": False}
MODELS = {
    "hyperqa": Model(ParserFamily, ParserConfig),
    "pointer": Model(PointerFamily, PointerConfig),
    "ht": Model(HypergraphFamily, HypergraphConfig),
    "transformer-sa": _compared(**_WORDS, guided_blocks=0),
    "transformer-sa-ga": _compared(**_WORDS),
    "gcn": _compared(network="gcn"),
    "ggnn": _compared(network="ggnn"),
    "memnn": _compared(network="memory", question_unit="word"),
    "han": _compared(network="bilinear"),
    "ban": _compared(network="bilinear", **_WORDS),
    "blstm": _compared(network="blstm", **_WORDS),
    "u-gn": Model(GraphFamily, GraphConfig),
    "f-gn": Model(FactorisedFamily, GraphConfig, {"members": 4}),
    "mlp": Model(GraphFamily, GraphConfig, _NO_GRAPH | {"published": True, "hidden": 512, "dropout": 0.3}),
    "fpmc-mlp": Model(FpmcFamily, GraphConfig, _NO_GRAPH),
    "fpmc-san": Model(AttentionFamily, GraphConfig, _NO_GRAPH),
    "motifs": Model(MotifsFamily, MotifsConfig),
    "freq": Model(FrequencyFamily, MotifsConfig, {"pixels": False}),
}


def model_named(name: str) -> Model:
    if name not in MODELS:
        raise UserError(f"There is no model {name!r}. Choose one of {', '.join(MODELS)}.")
    return MODELS[name]


def presets_of(model: str) -> dict[str, dict[str, Preset]]:
    presets = tomllib.loads(files("hyperqa.tasks.answerers").joinpath("presets.toml").read_text("utf-8"))
    # The comparison models were published with the Hypergraph Transformer's settings.
    entry = "ht" if model_named(model).family is HypergraphFamily else model
    return {name: models[entry] for name, models in presets.items() if entry in models}


def _published(model: str, preset: str, label: str, hops: int) -> tuple[Settings, Settings]:
    """A preset's config and schedule for one data set."""
    offered = presets_of(model)
    if preset not in offered:
        raise UserError(f"The model {model} has no preset {preset!r}. It has: {', '.join(offered) or 'none'}.")
    config: Settings = {}
    schedule: Settings = {}
    for layer in (offered[preset]["default"], offered[preset].get(label, {})):
        config |= layer.get("config", {})
        config |= {name: values[min(hops, len(values)) - 1] for name, values in layer.get("by_hops", {}).items()}
        schedule |= layer.get("schedule", {})
    return config, schedule


def settings_for(model: str, preset: str | None, label: str, hops: int, changes: Settings) -> dict[str, Settings]:
    """What a preset and the user's `--set` change in a model's `config` and `schedule`."""
    entry = model_named(model)
    config, schedule = _published(model, preset, label, hops) if preset else ({}, {})
    settings = {"config": entry.settings | config, "schedule": schedule}
    known = {
        setting.name: (section, setting.type)
        for section, kind in (("config", entry.config), ("schedule", Schedule))
        for setting in fields(kind)
    }
    for name, value in changes.items():
        if name not in known:
            raise UserError(f"The model {model} has no setting {name!r}. It has: {', '.join(known)}.")
        section, kind = known[name]
        value = float(value) if kind is float and type(value) is int else value
        if type(value) is not kind or (isinstance(value, int | float) and not 0 <= value < math.inf):
            raise UserError(f"The setting {name} takes {_KINDS[kind]}, not {value!r}.")
        settings[section][name] = value
    _check(asdict(entry.config()) | settings["config"] | settings["schedule"])
    return settings


def _check(settings: Settings) -> None:
    for name, value in settings.items():
        if name in _CHOICES and value not in _CHOICES[name]:
            raise UserError(f"The setting {name} is one of {', '.join(_CHOICES[name])}.")
        if name.endswith("dropout") and float(value) > _MAX_DROPOUT:
            raise UserError(f"The setting {name} is at most {_MAX_DROPOUT}.")
        if name == "background_weight" and not value:
            raise UserError(f"The setting {name} is above 0.")
        if type(value) is int and value < 1 and name not in _MAY_BE_ZERO:
            raise UserError(f"The setting {name} is at least 1.")
    if int(settings.get("width", 2)) % (2 * int(settings.get("heads", 1))):
        raise UserError("The setting width must be a multiple of twice the number of heads.")
