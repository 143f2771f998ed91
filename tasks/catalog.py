"""The models by name, and their settings."""

import tomllib
from dataclasses import asdict, fields
from importlib.resources import files
from typing import Any, NamedTuple

from hyperqa.models.graph_batches import GraphConfig
from hyperqa.models.ht import HypergraphConfig
from hyperqa.models.motifs import MotifsConfig
from hyperqa.models.pointer import PointerConfig
from hyperqa.models.training import Schedule
from hyperqa.tasks.graph_questions import AttentionFamily, FactorisedFamily, FpmcFamily, GraphFamily
from hyperqa.tasks.hypergraphs import HypergraphFamily
from hyperqa.tasks.pointing.family import PointerFamily
from hyperqa.tasks.scenes.family import FrequencyFamily, MotifsFamily
from hyperqa.warehouse import UserError


class Model(NamedTuple):
    family: Any  # a Family, or a MotifsFamily
    config: type
    settings: dict[str, Any] = {}  # what makes it this model of its family


_CHOICES = {"head": ("mlp", "similarity"), "shape": ("one-cycle", "constant", "plateau")}
_MAY_BE_ZERO = ("self_blocks", "guided_blocks")
_NO_GRAPH = {"graph": False}
MODELS = {
    "hyperqa": Model(PointerFamily, PointerConfig),
    "ht": Model(HypergraphFamily, HypergraphConfig),
    "u-gn": Model(GraphFamily, GraphConfig),
    "f-gn": Model(FactorisedFamily, GraphConfig),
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


def settings_for(
    model: str, preset: str | None, label: str, hops: int, changes: dict[str, Any]
) -> dict[str, dict[str, Any]]:
    """What a preset and the user's `--set` change in a model's `config` and `schedule`."""
    settings: dict[str, dict[str, Any]] = {"config": dict(model_named(model).settings), "schedule": {}}
    if preset:
        presets = tomllib.loads(files("hyperqa.tasks").joinpath("presets.toml").read_text("utf-8"))
        if model not in presets.get(preset, {}):
            offered = [name for name in presets if model in presets[name]]
            raise UserError(f"The model {model} has no preset {preset!r}. It has: {', '.join(offered) or 'none'}.")
        for layer in (presets[preset][model]["default"], presets[preset][model].get(label, {})):
            settings = {section: values | layer.get(section, {}) for section, values in settings.items()}
            if "knowledge_per_hop" in layer:
                settings["config"]["max_knowledge"] = layer["knowledge_per_hop"] * hops
    known = {
        field.name: (section, field.type)
        for section, kind in (("config", model_named(model).config), ("schedule", Schedule))
        for field in fields(kind)
    }
    for name, value in changes.items():
        if name not in known:
            raise UserError(f"The model {model} has no setting {name!r}. It has: {', '.join(known)}.")
        section, kind = known[name]
        value = float(value) if kind is float and type(value) is int else value
        if type(value) is not kind or (kind in (int, float) and value < 0):
            raise UserError(
                f"The setting {name} takes a{' non-negative' * (kind in (int, float))} {kind.__name__}, not {value!r}."
            )  # type: ignore[union-attr]
        settings[section][name] = value
    _check(asdict(model_named(model).config()) | settings["config"] | settings["schedule"])
    return settings


def _check(settings: dict[str, Any]) -> None:
    for name, value in settings.items():
        if name in _CHOICES and value not in _CHOICES[name]:
            raise UserError(f"The setting {name} is one of {', '.join(_CHOICES[name])}.")
        if name.endswith("dropout") and value > 0.95:
            raise UserError(f"The setting {name} is at most 0.95.")
        if type(value) is int and value < 1 and name not in _MAY_BE_ZERO:
            raise UserError(f"The setting {name} is at least 1.")
    if settings.get("width", 2) % (2 * settings.get("heads", 1)):
        raise UserError("The setting width must be a multiple of twice the number of heads.")
