"""Faces and their embeddings, with any InsightFace pack."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hyperqa.tasks.vision.images import BadImage, Photo, cores, open_photo
from hyperqa.warehouse import UserError

VERSION = 1  # of what is stored per image
FACE: dict[str, pl.DataType] = {
    **dict.fromkeys(("x1", "y1", "x2", "y2", "confidence", "width", "height"), pl.Float32()),
    "embedding": pl.Binary(),  # unit length, float16
}
DETECTOR_PIXELS = 640 * 480
SMALL_PHOTO_SCALE = 0.64  # a small photo is a portrait or a thumbnail, whose faces fill much of it
SMALL_PHOTO_SIDE = 320
DECODED_SIDE = 1600
SHARP_FACE = 32  # pixels; a smaller face is cut from a larger decoding of its photo
MAX_FACES = 256
IMAGES_PER_BATCH = 8


class FaceReader:
    def __init__(self, pack: Path) -> None:
        self.pack = pack

    @cached_property
    def _models(self) -> dict[str, Any]:
        try:
            import onnxruntime
            from insightface.app import FaceAnalysis
        except ImportError as error:
            raise UserError(
                f"Linking faces needs OpenCV, which failed to load ({error}). On Debian or Ubuntu: apt "
                "install libgl1 libglib2.0-0"
            ) from error
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # one image per core beats all cores on one image
        providers = [
            name
            for name in ("CUDAExecutionProvider", "CPUExecutionProvider")
            if name in onnxruntime.get_available_providers()
        ]
        wanted, problem = ["detection", "recognition"], "one of them is missing"
        try:
            models = FaceAnalysis(
                str(self.pack),
                allowed_modules=wanted,
                providers=providers,
                sess_options=options,
                static_shape_sessions=False,
            ).models
            if all(task in models for task in wanted) and models["detection"].use_kps:
                return models
        except Exception as error:  # onnxruntime's own errors share no narrower base
            problem = str(error) or problem
        raise UserError(
            f"{self.pack} is not a face pack, which holds a detector with landmarks and a recogniser as "
            f".onnx files: {problem}."
        )

    def _detect_at(self, pixels: NDArray, scale: float, margin: float = 0.0) -> tuple[NDArray, NDArray]:
        """Boxes with scores [N, 5] and landmarks [N, 5, 2]. The input is as wide and high as it needs, not square."""
        import cv2

        height, width = (max(round(side * scale), 1) for side in pixels.shape[:2])
        border = round(margin * max(height, width))
        canvas = np.zeros([-(-(side + 2 * border) // 32) * 32 for side in (height, width)] + [3], np.uint8)
        canvas[border : border + height, border : border + width] = cv2.resize(pixels, (width, height))[..., ::-1]
        boxes, landmarks = self._models["detection"].detect(canvas, input_size=canvas.shape[1::-1])
        back = np.array([pixels.shape[1] / width, pixels.shape[0] / height], np.float32)
        boxes[:, :4] = (boxes[:, :4] - border) * np.tile(back, 2)
        return boxes, (landmarks - border) * back

    def _detect(self, pixels: NDArray) -> tuple[NDArray, NDArray]:
        longest = max(pixels.shape[:2])
        if longest <= SMALL_PHOTO_SIDE:
            passes = [self._detect_at(pixels, max(SMALL_PHOTO_SCALE, 128 / longest))]
        else:  # the second, tiny pass finds a face that fills the frame
            fitted = min(1.0, math.sqrt(DETECTOR_PIXELS / (pixels.shape[0] * pixels.shape[1])), 2048 / longest)
            passes = [
                self._detect_at(pixels, max(fitted, min(1.0, 640 / longest))),
                self._detect_at(pixels, 128 / longest),
            ]
        if not any(len(boxes) and boxes[:, 4].max() > 0.65 for boxes, _ in passes):
            passes.append(self._detect_at(pixels, 96 / longest, margin=0.4))  # a tight crop needs room around it
            if longest < 640:
                passes.append(self._detect_at(pixels, 640 / longest))  # and tiny faces need enlarging
        boxes, landmarks = (np.concatenate(parts) for parts in zip(*passes, strict=True))
        order = np.argsort(-boxes[:, 4], kind="stable")
        kept = order[self._models["detection"].nms(boxes[order])][:MAX_FACES]
        return boxes[kept], landmarks[kept]

    def _align(self, photo: Photo, landmarks: NDArray) -> NDArray:
        """ArcFace's crop: the similarity transform that best takes the five landmarks to its template."""
        import cv2
        from insightface.utils.face_align import arcface_dst

        size = self._models["recognition"].input_size[0]
        template = arcface_dst * (size / 112) if size % 112 == 0 else (arcface_dst + np.array([8, 0])) * (size / 128)
        source, target = (
            (points[:, 0] + 1j * points[:, 1]).astype(complex) for points in (landmarks / photo.scale, template)
        )
        centred = source - source.mean()
        turn = np.vdot(centred, target) / max(np.vdot(centred, centred).real, 1e-9)
        shift = target.mean() - turn * source.mean()
        matrix = np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])
        return cv2.cvtColor(cv2.warpAffine(photo.pixels, matrix, (size, size)), cv2.COLOR_RGB2BGR)

    def _faces(self, path: Path) -> tuple[NDArray, list[NDArray]]:
        photo = open_photo(path, DECODED_SIDE)
        boxes, landmarks = self._detect(photo.pixels)
        smallest = float((boxes[:, 2] - boxes[:, 0]).min(initial=np.inf))
        boxes[:, :4], landmarks = boxes[:, :4] * photo.scale, landmarks * photo.scale
        if smallest < SHARP_FACE and photo.scale > 1:
            photo = open_photo(path, int(2 * max(photo.pixels.shape) * SHARP_FACE / max(smallest, 1)))
        boxes[:, :4] = boxes[:, :4].clip(0, [photo.width, photo.height] * 2)
        sizes = np.tile(np.array([photo.width, photo.height], np.float32), (len(boxes), 1))
        return np.hstack([boxes, sizes]), [self._align(photo, points) for points in landmarks]

    def _batch(self, paths: list[Path]) -> list[pl.DataFrame | BadImage]:
        found: list[tuple[NDArray, list[NDArray]] | BadImage] = []
        for path in paths:
            try:
                found.append(self._faces(path))
            except BadImage as error:
                found.append(error)
        recogniser = self._models["recognition"]
        crops = [crop for faces in found if not isinstance(faces, BadImage) for crop in faces[1]]
        step = 1 if recogniser.input_shape[0] == 1 else 32
        vectors = (
            vector
            for first in range(0, len(crops), step)
            for vector in recogniser.get_feat(crops[first : first + step])
        )
        packed = ((vector / np.linalg.norm(vector)).astype(np.float16).tobytes() for vector in vectors)
        return [
            faces
            if isinstance(faces, BadImage)
            else pl.DataFrame([*faces[0].T, [next(packed) for _ in faces[1]]], schema=FACE, orient="col")
            for faces in found
        ]

    def read(self, paths: list[Path]) -> Iterator[pl.DataFrame | BadImage]:
        """Each photo's faces, in order."""
        self._models  # noqa: B018 - loaded once, before the threads start
        size = max(1, min(IMAGES_PER_BATCH, len(paths) // (4 * cores())))
        with ThreadPoolExecutor(cores()) as pool:
            for batch in pool.map(self._batch, [paths[first : first + size] for first in range(0, len(paths), size)]):
                yield from batch


def embeddings(faces: pl.DataFrame) -> NDArray[np.float32]:
    flat = np.frombuffer(b"".join(faces["embedding"].to_list()), np.float16)
    return flat.reshape(len(faces), -1 if len(faces) else 0).astype(np.float32)
