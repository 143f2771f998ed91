"""The models by name, and their settings."""

import tomllib
from dataclasses import fields
from importlib.resources import files
from typing import Any, NamedTuple

from hyperqa.models.ht import HypergraphConfig
from hyperqa.models.pointer import PointerConfig
from hyperqa.models.training import Schedule
from hyperqa.tasks.family import Family
from hyperqa.tasks.hypergraphs import HypergraphFamily
from hyperqa.tasks.pointing.family import PointerFamily
from hyperqa.warehouse import UserError


class Model(NamedTuple):
    family: type[Family]
    config: type


MODELS = {"hyperqa": Model(PointerFamily, PointerConfig), "ht": Model(HypergraphFamily, HypergraphConfig)}


def model_named(name: str) -> Model:
    if name not in MODELS:
        raise UserError(f"There is no model {name!r}. Choose one of {', '.join(MODELS)}.")
    return MODELS[name]


def settings_for(
    model: str, preset: str | None, label: str, hops: int, changes: dict[str, Any]
) -> dict[str, dict[str, Any]]:
    """What a preset and the user's `--set` change in a model's `config` and `schedule`."""
    settings: dict[str, dict[str, Any]] = {"config": {}, "schedule": {}}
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
    return settings
