"""The part of the stage graph that looks at photos."""

from hyperqa.tasks.building import faces, photos, scenes
from hyperqa.tasks.building.stage import Stage
from hyperqa.tasks.readers.source import SCENE_TABLES

_DESCRIPTIONS = ("photos", "questions", "gallery", *SCENE_TABLES)

STAGES = (
    Stage("photos", ("read",), photos.NAMING_TABLES, photos.index_settings, photos.index_photos),
    Stage("faces", ("read", "photos"), _DESCRIPTIONS, faces.detection_settings, faces.detect),
    Stage(
        "people",
        ("read", "photos", "faces"),
        ("entities", "relations", "facts", "photos", "questions", "gallery", "face_embeddings"),
        faces.matching_settings,
        faces.place_people,
        version=2,
    ),
    Stage(
        "pixels", ("read", "photos", "people"), (*_DESCRIPTIONS, "rejects"), scenes.pixel_settings, scenes.read_pixels
    ),
    Stage(
        "scenes",
        ("read", "photos", "people", "pixels"),
        (*_DESCRIPTIONS, "faces", "detections", "image_features"),
        scenes.graph_settings,
        scenes.make_graphs,
        version=2,
    ),
)
