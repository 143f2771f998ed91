"""Pretrained networks over pixels: an object detector, and a ResNet for image features. Neither is retrained."""

from collections.abc import Iterator
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.vision.images import BadImage, Photo, open_photo
from hyperqa.warehouse import UserError

RESNET = "microsoft/resnet-50"
FEATURES = 2048  # pooled
SIDE = 14  # of the map, in cells
CHANNELS = 128  # per cell
CELL_PIXELS = 16
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)

DETECTIONS_VERSION = 2  # of what is stored per image
MIN_OBJECT_SCORE = 0.2
DETECTOR_SIDE = 1333
MAX_ASPECT = 30  # a thinner sliver would be scaled to no pixels at all
DETECTION: dict[str, pl.DataType] = {
    "name": pl.String(),
    **dict.fromkeys(("x1", "y1", "x2", "y2", "score", "width", "height"), pl.Float32()),
}
FEATURE: dict[str, pl.DataType] = {
    "features": pl.List(pl.Float32),
    "map": pl.Binary(),
    "width": pl.Float32(),
    "height": pl.Float32(),
}


def installed() -> bool:
    return find_spec("transformers") is not None


def _pretrained(loader: str, name: str, **options: Any) -> Any:
    if not installed():
        raise UserError(
            "Detecting objects and image features need the `vision` extra. In the checkout: pip install '.[vision]'. "
            "To build without them, pass --scenes off."
        )
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        return getattr(transformers, loader).from_pretrained(name, **options)
    except (OSError, ValueError, ImportError) as error:
        raise UserError(f"The model {name} could not be loaded: {str(error).strip().splitlines()[0]}") from error


def _without_timm(config: Any) -> dict[str, Any]:
    """DETR's checkpoints name their ResNet-50 as timm does, and timm needs torchvision. transformers has the same
    network.
    """
    backbone = getattr(config, "backbone_config", None)
    if getattr(backbone, "backbone", None) != "resnet50" or getattr(backbone, "output_stride", None):
        return {}
    from transformers import ResNetConfig

    config.backbone_config = ResNetConfig(out_indices=backbone.out_indices)  # type: ignore[union-attr,call-arg]
    names = {}
    for place, (old, new) in enumerate((("conv", "convolution"), ("bn", "normalization"))):
        names[rf"model\.{old}1\."] = f"model.embedder.embedder.{new}."
        for stage in range(4):
            layers = f"encoder.stages.{stage}.layers"
            names[rf"layer{stage + 1}\.0\.downsample\.{place}\."] = f"{layers}.0.shortcut.{new}."
            names |= {
                rf"layer{stage + 1}\.(\d+)\.{old}{step + 1}\.": rf"{layers}.\1.layer.{step}.{new}." for step in range(3)
            }
    return {"config": config, "key_mapping": names}


def _keep_full_precision(layer: Any) -> None:
    """bfloat16 has 8 bits, which moves a box's edges by several pixels."""
    import torch

    forward = layer.forward

    def in_float32(hidden: torch.Tensor) -> torch.Tensor:
        with torch.autocast(hidden.device.type, enabled=False):
            return forward(hidden.float())

    layer.forward = in_float32


class _Network:
    """Opens each photo and runs a network on it."""

    longest: int

    def _look(self, photo: Photo) -> pl.DataFrame:
        raise NotImplementedError

    def read(self, paths: list[Path]) -> Iterator[pl.DataFrame | BadImage]:
        import torch

        from hyperqa.models.devices import best_device, precision

        for path in paths:
            try:
                photo = open_photo(path, self.longest)
            except BadImage as error:
                yield error
                continue
            with torch.no_grad(), precision(best_device(), half=True):
                found = self._look(photo)
            yield found.with_columns(width=pl.lit(photo.width, pl.Float32), height=pl.lit(photo.height, pl.Float32))


class Detector(_Network):
    longest = DETECTOR_SIDE

    def __init__(self, name: str) -> None:
        self.name = name

    @cached_property
    def _parts(self) -> tuple[Any, Any]:
        from hyperqa.models.devices import best_device

        options = _without_timm(_pretrained("AutoConfig", self.name))
        model = _pretrained("AutoModelForObjectDetection", self.name, use_safetensors=True, **options)
        for head in ("bbox_predictor", "class_labels_classifier"):
            if hasattr(model, head):
                _keep_full_precision(getattr(model, head))
        return _pretrained("AutoImageProcessor", self.name), model.to(best_device()).eval()

    def _look(self, photo: Photo) -> pl.DataFrame:
        from PIL import Image

        processor, model = self._parts
        image = Image.fromarray(photo.pixels)
        shortest = max(image.size) // MAX_ASPECT + 1
        image = image.resize((max(image.width, shortest), max(image.height, shortest)))
        output = model(**processor(images=image, return_tensors="pt").to(model.device))
        output.logits = output.logits.float()
        output.pred_boxes = output.pred_boxes.float()
        (found,) = processor.post_process_object_detection(output, MIN_OBJECT_SCORE, [(photo.height, photo.width)])
        boxes = found["boxes"].cpu().numpy().clip(0, [photo.width, photo.height] * 2).astype(np.float32)
        names = [model.config.id2label[label] for label in found["labels"].tolist()]
        return pl.DataFrame(
            [names, *boxes.T, found["scores"].cpu().numpy()], schema=dict(list(DETECTION.items())[:-2]), orient="col"
        )


class FeatureReader(_Network):
    """The ResNet's pooled features, and its third stage's map under a fixed random projection, to keep it small."""

    longest = 2 * CELL_PIXELS * SIDE

    @cached_property
    def _model(self) -> Any:
        from hyperqa.models.devices import best_device

        return _pretrained("AutoModel", RESNET, use_safetensors=True).to(best_device()).eval()

    @cached_property
    def _projection(self) -> NDArray:
        # This older generator's numbers are promised never to change.
        return np.random.RandomState(0).normal(size=(FEATURES // 2, CHANNELS)).astype(np.float32)

    def _look(self, photo: Photo) -> pl.DataFrame:
        import torch
        from PIL import Image

        side = CELL_PIXELS * SIDE
        square = np.asarray(Image.fromarray(photo.pixels).resize((side, side)), np.float32) / 255
        pixels = torch.from_numpy((square - IMAGENET_MEAN) / IMAGENET_DEVIATION).float().permute(2, 0, 1)[None]
        output = self._model(pixels.to(self._model.device), output_hidden_states=True)
        pooled = output.pooler_output.flatten().float().cpu().numpy()  # [FEATURES]
        cells = output.hidden_states[3][0].flatten(1).T.float().cpu().numpy()  # [SIDE * SIDE, FEATURES / 2]
        cells = cells @ self._projection
        cells = (cells - cells.mean(1, keepdims=True)) / (cells.std(1, keepdims=True) + 1e-6)
        scaled = pooled / (np.sqrt(np.mean(pooled**2)) + 1e-6)
        return pl.DataFrame(
            {"features": pl.Series([scaled]).cast(pl.List(pl.Float32)), "map": [cells.astype(np.float16).tobytes()]}
        )


def image_arrays(knowledge: Knowledge, images: pl.Series, column: str) -> NDArray:
    """Each image's `features` or `map`; zeros for one without pixels."""
    table = knowledge["image_features"]
    if table.is_empty():
        raise UserError(
            "This model learned from pixels, and the warehouse has no image features. Build with --image-features on."
        )
    found = images.to_frame("image").with_row_index().join(table["image", column], on="image")
    shape = (FEATURES,) if column == "features" else (SIDE, SIDE, CHANNELS)
    arrays = np.zeros((len(images), *shape), np.float16)
    if len(found):
        flat = (
            found[column].explode().to_numpy()
            if column == "features"
            else np.frombuffer(b"".join(found[column].to_list()), np.float16)
        )
        arrays[found["index"].to_numpy()] = flat.reshape(-1, *shape)
    return arrays
