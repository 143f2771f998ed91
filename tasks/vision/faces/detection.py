"""Faces and their embeddings, with any InsightFace pack."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hyperqa.tasks.vision.faces.pack import model_files
from hyperqa.tasks.vision.images import BadImage, Photo, cores, open_photo
from hyperqa.warehouse import UserError

VERSION = 1  # of what is stored per image
FACE: dict[str, pl.DataType] = {
    **dict.fromkeys(("x1", "y1", "x2", "y2", "confidence", "width", "height"), pl.Float32()),
    "embedding": pl.Binary(),  # unit length, float16
}
TASKS = ("detection", "recognition")
CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
MAX_FACES = 256
IMAGES_PER_TASK = 8
FACES_PER_BATCH = 32

# The detector's only input shapes, each with a session of its own, since CUDA plans anew whenever a shape changes.
_LANDSCAPES = ((96, 128), (128, 128), (160, 160), (224, 224), (384, 512), (480, 640), (480, 768), (640, 640))
_PANORAMAS = ((416, 1280), (256, 2048))
CANVASES = sorted({shape[::turn] for shape in _LANDSCAPES + _PANORAMAS for turn in (1, -1)}, key=math.prod)

# Sides, in pixels.
DECODED_SIDE = 1600
USUAL_SIDE = 640  # what the detector was trained on
PANORAMA_SIDE = 2048
CLOSE_UP_SIDE = 128  # at which a face that fills the frame is found
TIGHT_CROP_SIDE = 96
SMALL_PHOTO_SIDE = 320
SHARP_FACE = 32  # a smaller face is cut from a larger decoding of its photo

DETECTOR_PIXELS = 640 * 480
SMALL_PHOTO_SCALE = 0.64  # a small photo is a portrait or a thumbnail, whose faces fill much of it
TIGHT_CROP_MARGIN = 0.4
SURE_FACE = 0.65  # without one, the detector looks again at other scales


class Found(NamedTuple):
    boxes: NDArray  # [faces, 5], the last being the detector's confidence
    landmarks: NDArray  # [faces, 5, 2]


class Networks(NamedTuple):
    detector: Any
    recogniser: Any


class Crops(NamedTuple):
    """One photo's faces, ready for the recogniser."""

    columns: NDArray  # [faces, 7]: those of FACE, less the embedding
    pixels: list[NDArray]


def _load_models(pack: Path, **options: Any) -> dict[str, Any]:
    """By task. `FaceAnalysis` takes brackets in a folder's path for a pattern, unless the pack lists its files."""
    from insightface.app.face_analysis import FaceAnalysis, has_model_package_manifest
    from insightface.model_zoo import get_model

    if has_model_package_manifest(str(pack)):
        return FaceAnalysis(str(pack), allowed_modules=TASKS, **options).models
    models: dict[str, Any] = {}
    for file in model_files(pack):
        if (model := get_model(str(file), **options)) and model.taskname in TASKS:
            models.setdefault(model.taskname, model)
    return models


def _load_networks(pack: Path) -> Networks:
    try:
        import insightface  # noqa: F401
        import onnxruntime
    except ImportError as error:
        raise UserError(
            f"Finding faces needs OpenCV, which failed to load ({error}). On Debian or Ubuntu: apt install libgl1 "
            "libglib2.0-0. To build without faces, pass --link annotated."
        ) from error
    onnxruntime.set_default_logger_severity(3)  # errors only
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # one image per core beats all cores on one image
    providers = [name for name in (CUDA, CPU) if name in onnxruntime.get_available_providers()]
    not_a_pack = f"{pack} is not a face pack, which holds a detector with landmarks and a recogniser as .onnx files"
    try:
        models = _load_models(pack, providers=providers, sess_options=options, static_shape_sessions=True)
    except Exception as error:  # onnxruntime's own errors share no narrower base
        raise UserError(f"{not_a_pack}: {str(error) or 'one of them is missing'}.") from error
    if len(models) < len(TASKS) or not models["detection"].use_kps:
        raise UserError(f"{not_a_pack}: one of them is missing.")
    return Networks(models["detection"], models["recognition"])


class FaceReader:
    def __init__(self, pack: Path) -> None:
        self.pack = pack

    @cached_property
    def networks(self) -> Networks:
        return _load_networks(self.pack)

    def _detect_at(self, pixels: NDArray, scale: float, margin: float = 0.0) -> Found:
        """One pass of the detector, on the smallest canvas that holds the scaled photo."""
        import cv2

        height, width = (max(round(side * scale), 1) for side in pixels.shape[:2])
        border = round(margin * max(height, width))
        shape = next(shape for shape in CANVASES if min(shape[0] - height, shape[1] - width) >= 2 * border)
        canvas = np.zeros((*shape, 3), np.uint8)
        canvas[border : border + height, border : border + width] = cv2.resize(pixels, (width, height))[..., ::-1]
        boxes, landmarks = self.networks.detector.detect(canvas, input_size=shape[::-1])
        back = np.array([pixels.shape[1] / width, pixels.shape[0] / height], np.float32)
        boxes[:, :4] = (boxes[:, :4] - border) * np.tile(back, 2)
        return Found(boxes, (landmarks - border) * back)

    def _detect(self, pixels: NDArray) -> Found:
        height, width = pixels.shape[:2]
        longest = max(height, width)
        if longest <= SMALL_PHOTO_SIDE:
            scales = [max(SMALL_PHOTO_SCALE, CLOSE_UP_SIDE / longest)]
        else:
            by_area = min(math.sqrt(DETECTOR_PIXELS / (height * width)), PANORAMA_SIDE / longest)
            scales = [min(1.0, max(by_area, USUAL_SIDE / longest)), CLOSE_UP_SIDE / longest]
        passes = [self._detect_at(pixels, scale) for scale in scales]
        if not any((found.boxes[:, 4] > SURE_FACE).any() for found in passes):
            passes.append(self._detect_at(pixels, TIGHT_CROP_SIDE / longest, TIGHT_CROP_MARGIN))
            if longest < USUAL_SIDE:  # tiny faces need enlarging
                passes.append(self._detect_at(pixels, USUAL_SIDE / longest))
        boxes = np.concatenate([found.boxes for found in passes])
        landmarks = np.concatenate([found.landmarks for found in passes])
        order = np.argsort(-boxes[:, 4], kind="stable")
        kept = order[self.networks.detector.nms(boxes[order])][:MAX_FACES]
        return Found(boxes[kept], landmarks[kept])

    def _align(self, photo: Photo, landmarks: NDArray) -> NDArray:
        """ArcFace's crop: the similarity transform that best takes the five landmarks to its template."""
        import cv2
        from insightface.utils.face_align import arcface_dst

        size = self.networks.recogniser.input_size[0]
        template = arcface_dst * (size / 112) if size % 112 == 0 else (arcface_dst + np.array([8, 0])) * (size / 128)
        # Among complex numbers, a turn with a scaling is one product.
        source = (landmarks / photo.scale) @ np.array([1, 1j])
        target = template @ np.array([1, 1j])
        centred = source - source.mean()
        turn = np.vdot(centred, target) / max(np.vdot(centred, centred).real, 1e-9)
        shift = target.mean() - turn * source.mean()
        matrix = np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])
        return cv2.cvtColor(cv2.warpAffine(photo.pixels, matrix, (size, size)), cv2.COLOR_RGB2BGR)

    def _embed(self, crops: list[NDArray]) -> Iterator[bytes]:
        recogniser = self.networks.recogniser
        size = 1 if recogniser.input_shape[0] == 1 else FACES_PER_BATCH
        on_gpu = CUDA in recogniser.session.get_providers()
        for first in range(0, len(crops), size):
            batch = crops[first : first + size]
            padding = batch[:1] * (size - len(batch)) if on_gpu else []  # to keep one shape
            for vector in recogniser.get_feat(batch + padding)[: len(batch)]:
                yield (vector / np.linalg.norm(vector)).astype(np.float16).tobytes()

    def _crops(self, path: Path) -> Crops:
        photo = open_photo(path, DECODED_SIDE)
        boxes, landmarks = self._detect(photo.pixels)
        smallest = float((boxes[:, 2] - boxes[:, 0]).min(initial=np.inf))
        boxes[:, :4] = (boxes[:, :4] * photo.scale).clip(0, [photo.width, photo.height] * 2)
        landmarks = landmarks * photo.scale
        if smallest < SHARP_FACE and photo.scale > 1:
            photo = open_photo(path, int(2 * max(photo.pixels.shape) * SHARP_FACE / max(smallest, 1)))
        sizes = np.tile(np.array([photo.width, photo.height], np.float32), (len(boxes), 1))
        return Crops(np.hstack([boxes, sizes]), [self._align(photo, points) for points in landmarks])

    def _read_together(self, paths: list[Path]) -> list[pl.DataFrame | BadImage]:
        """The recogniser is a quarter faster on a batch, so several photos share one."""
        found: list[Crops | BadImage] = []
        for path in paths:
            try:
                found.append(self._crops(path))
            except BadImage as error:
                found.append(error)
        vectors = self._embed([crop for crops in found if isinstance(crops, Crops) for crop in crops.pixels])

        def table(crops: Crops) -> pl.DataFrame:
            return pl.DataFrame([*crops.columns.T, [next(vectors) for _ in crops.pixels]], schema=FACE, orient="col")

        return [table(crops) if isinstance(crops, Crops) else crops for crops in found]

    def read(self, paths: list[Path]) -> Iterator[pl.DataFrame | BadImage]:
        """Each photo's faces, in order."""
        self.networks  # noqa: B018 - loaded once, before the threads start
        size = max(1, min(IMAGES_PER_TASK, len(paths) // (4 * cores())))  # several tasks a core, so that none idles
        tasks = [paths[first : first + size] for first in range(0, len(paths), size)]
        with ThreadPoolExecutor(cores()) as pool:
            for tables in pool.map(self._read_together, tasks):
                yield from tables


def embeddings(faces: pl.DataFrame) -> NDArray[np.float32]:
    flat = np.frombuffer(b"".join(faces["embedding"].to_list()), np.float16)
    return flat.reshape(len(faces), -1 if len(faces) else 0).astype(np.float32)
