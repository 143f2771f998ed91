"""Thresholds and groups, on made-up embeddings."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hyperqa.tasks.vision.faces import gallery
from hyperqa.tasks.vision.faces.grouping import cluster_faces, number_groups
from hyperqa.tasks.vision.faces.matching import recognise


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


def table(vectors, **columns):
    photos = [str(row) for row in range(len(vectors))]
    usual = {"image": photos, "digest": photos, "x1": 0.0, "y1": 0.0, "x2": 90.0, "y2": 90.0, "confidence": 0.9}
    return pl.DataFrame(usual | {"embedding": [row.astype(np.float16).tobytes() for row in vectors]} | columns)


def references(vectors, entities=None):
    return table(vectors, entity=pl.Series(entities or range(len(vectors)), dtype=pl.Int32))


def at(*degrees):
    return unit(np.array([(np.cos(angle), np.sin(angle)) for angle in np.radians(degrees)]))


def test_search_in_blocks_is_exact_and_a_larger_gallery_is_stricter(monkeypatch):
    vectors = unit(np.random.default_rng(0).normal(size=(540, 64)))
    known = gallery.Gallery(np.arange(500, dtype=np.int32) // 2, vectors[:500])
    faces = vectors[500:]
    monkeypatch.setattr(gallery, "BLOCK_CELLS", 3000)
    best = (faces @ known.vectors.T).reshape(40, 250, 2).max(-1)
    assert set(known.search(faces, 0.3)["row", "entity"].rows()) == set(map(tuple, np.argwhere(best >= 0.3).tolist()))
    assert best.max() < known.threshold() < known.threshold(69_409)


def test_strangers_stay_strangers_where_some_people_look_alike():
    rng = np.random.default_rng(0)
    kinds = unit(rng.normal(size=(30, 128)))  # people of one kind are more alike, which makes the tail heavy
    people = unit(0.5 * kinds[rng.integers(30, size=5000)] + unit(rng.normal(size=(5000, 128))))
    people[:60] = unit(people[60:120] + 0.5 * unit(rng.normal(size=(60, 128))))  # listed under two names
    again = unit(people[1000:1500] + unit(rng.normal(size=(500, 128))))
    named, _ = recognise(table(np.vstack([again, people[3000:]])), references(people[:3000]), None)
    assert named["entity"][500:].count() <= 12
    assert (named["entity"][:500] == pl.Series(range(1000, 1500))).sum() >= 490


@pytest.mark.parametrize("people", [11, 12, 200])
def test_no_face_under_insightfaces_own_threshold_is_named(people):
    vectors = unit(np.random.default_rng(0).normal(size=(people + 1, 512)))  # as far apart as ArcFace puts people
    known = vectors[:-1]
    aside = unit(vectors[-1] - (vectors[-1] @ known[0]) * known[0])
    faces = np.array([cosine * known[0] + np.sqrt(1 - cosine**2) * aside for cosine in (0.39, 0.46)])
    captioned = pl.DataFrame({"image": "0", "entity": pl.Series([0], dtype=pl.Int32)})
    assert recognise(table(faces), references(known), None, captioned)[0]["entity"].to_list() == [None, 0]


def test_a_near_miss_is_named_only_where_another_photo_bears_it_out():
    def names(*degrees, threshold=None):
        return recognise(table(at(*degrees)), references(at(0)), threshold)[0]["entity"].to_list()

    assert names(65) == [None]  # a cosine of 0.42
    assert names(65, 30) == [0, 0]
    assert names(65, -30) == names(65, 30, threshold=0.45) == [None, 0]


def test_a_face_much_like_an_unnamed_one_stays_unknown():
    named, _ = recognise(table(at(58, 20)), references(at(0, 60), [0, None]), None)
    assert named["entity"].to_list() == [None, 0]


@given(st.lists(st.integers(0, 7), max_size=60), st.integers(1, 400))
def test_groups_are_the_people_whatever_the_block_size(people, cells):
    noise = unit(np.random.default_rng(0).normal(size=(len(people), 256)))
    faces = table(unit(np.eye(256)[people] + 0.6 * noise)) if people else table(at(0)).clear()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gallery, "BLOCK_CELLS", cells)
        labels = cluster_faces(faces).tolist()
    assert len(set(labels)) == len(set(people)) == len(set(zip(labels, people, strict=True)))


def test_no_group_forms_from_a_chain_from_twins_or_from_blurs():
    first, second, _, *others = cluster_faces(table(at(0, 1, 45, 94, 95)))
    assert first == second != others[0] == others[1]
    twins = cluster_faces(table(at(0, 30, 1, 31), digest=["a", "a", "b", "b"]))
    assert twins[0] == twins[2] != twins[1] == twins[3]
    assert len(set(cluster_faces(table(at(0, 1), x2=4.0)))) == 2
    assert len(set(cluster_faces(table(at(0, 1), x2=[4.0, 90.0])))) == 1


def test_a_number_stays_with_most_of_its_faces_and_is_never_reused():
    earlier = pl.Series([4, 4, 4, 2, None, None, None], dtype=pl.Int32)
    assert number_groups(np.array([0, 1, 1, 2, 2, 3, 3]), earlier, 9).to_list() == [11, 4, 4, 2, 2, 10, 10]
