import io
import os
import shutil
import struct

import numpy as np
import pytest
from PIL import Image, ImageOps

from helpers import make_source, rows, shared, write_csv
from hyperqa.flows import api
from hyperqa.tasks.building.photos import unchanged_photos
from hyperqa.tasks.graph.knowledge import Knowledge
from hyperqa.tasks.vision import folders
from hyperqa.tasks.vision.images import open_photo, read_header
from hyperqa.warehouse import Warehouse

PIXELS = np.random.default_rng(0).integers(0, 255, (6, 10, 3), np.uint8)
BYTE, ASCII, SHORT, LONG, SIGNED = 1, 2, 3, 4, 9
ORIENTATION, RESOLUTION, CHANGED, TAKEN, EXIF_DIRECTORY = 0x0112, 0x011A, 0x0132, 0x9003, 0x8769


def raw_exif(*tags):
    """Pillow refuses to write a mistyped tag."""
    entries = b"".join(struct.pack("<HHI4s", *tag) for tag in tags)
    return b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(tags)) + entries + bytes(4)


def save(path, shade=0, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(PIXELS + np.uint8(shade)).save(path, **options)
    return path


def build(source, warehouse):
    return api.build(source, warehouse=warehouse, scenes="off", link="annotated")


@pytest.mark.parametrize("suffix", ["png", "tiff", "webp", "jpg"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_turned_upright(tmp_path, suffix, orientation):
    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    path = save(tmp_path / f"a.{suffix}", exif=exif)
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(path.read_bytes())))
    photo = open_photo(path)
    assert np.array_equal(photo.pixels, expected)
    assert (photo.width, photo.height) == read_header(path)[:2] == expected.size


@pytest.mark.parametrize(
    "tags",
    [
        [(ORIENTATION, SHORT, 1, b"\6"), (RESOLUTION, SIGNED, 1, b"\xff\xff\xff\xff")],
        [(ORIENTATION, SHORT, 1, b"\6"), (RESOLUTION, ASCII, 3, b"72")],
        [(ORIENTATION, SHORT, 1, b"\6"), (CHANGED, SHORT, 1, b"\1"), (EXIF_DIRECTORY, LONG, 1, b"\xff\xff")],
        [(ORIENTATION, SHORT, 1, b"\6"), (EXIF_DIRECTORY, ASCII, 3, b"no")],
        [(ORIENTATION, ASCII, 2, b"6")],
        [(ORIENTATION, BYTE, 1, b"\6")],
        [(ORIENTATION, SHORT, 2, b"\6\0\6")],
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_mistyped_tag_costs_only_itself(tmp_path, tags):
    path = save(tmp_path / "a.jpg", exif=raw_exif(*tags))
    assert open_photo(path).pixels.shape == (10, 6, 3)
    assert read_header(path) == (6, 10, None)


def test_every_photo_has_a_row_with_the_date_that_it_was_taken(tmp_path, warehouse):
    dates = {
        "both.jpg": ("2019:07:14 18:03:22", "2021:01:01 00:00:00", "2019-07-14T18:03:22"),
        "dashes.png": ("2019-07-14T18:03:22+02:00", None, "2019-07-14T18:03:22"),
        "day.webp": ("2019:07:14", None, "2019-07-14"),
        "none.jpg": (None, None, None),
        "unset.jpg": ("0000:00:00 00:00:00", "2021:02:03 04:05:06", "2021-02-03T04:05:06"),
    }
    source = make_source(tmp_path / "source")
    for name, (taken, changed, _) in dates.items():
        exif = Image.Exif()
        exif.update({CHANGED: changed} if changed else {})
        exif.update({EXIF_DIRECTORY: {TAKEN: taken}} if taken else {})
        save(source / "images" / name, exif=exif)
    write_csv(source / "photos.csv", ("image", "caption"), [("day.webp", "Lunch")])
    build(source, warehouse)
    assert rows("SELECT image, taken, caption, width FROM photos ORDER BY 1", warehouse) == [
        (name, iso, "Lunch" if name == "day.webp" else None, 10) for name, (*_, iso) in dates.items()
    ]


def test_links_are_followed_or_rejected_and_housekeeping_is_left_out(tmp_path, warehouse):
    images = make_source(tmp_path / "source") / "images"
    for name in ("2019/a.jpg", "2019/@eaDir/a.jpg/SYNOPHOTO_THUMB_M.jpg", "#recycle/b.jpg", "$RECYCLE.BIN/c.jpg"):
        save(images / name)
    (images / "best").symlink_to("2019")
    (images / "2019/up").symlink_to("..")
    (images / "elsewhere").symlink_to(save(tmp_path / "private/d.jpg").parent)
    (images / "unplugged").symlink_to(tmp_path / "nothing")
    build(images.parent, warehouse)
    assert rows("SELECT image FROM photos ORDER BY 1", warehouse) == [("2019/a.jpg",), ("best/a.jpg",)]
    reasons = dict(rows("SELECT file, reason FROM rejects", warehouse))
    assert reasons.keys() == {"elsewhere", "unplugged"}
    assert "outside" in reasons["elsewhere"]


def test_several_folders_are_one_and_no_photo_hides_another(tmp_path):
    for name in ("one/a.jpg", "two/a.jpg", "two/b.jpg"):
        save(tmp_path / name)
    assert folders.list_images(tmp_path / "one", None, tmp_path / "two") == {
        "a.jpg": tmp_path / "one/a.jpg",
        "b.jpg": tmp_path / "two/b.jpg",
        "two/a.jpg": tmp_path / "two/a.jpg",
    }


def test_visual_genomes_two_folders_both_give_photos(warehouse):
    build(shared("cases/vg-second-folder/src"), warehouse)
    assert rows("SELECT image, file FROM photos ORDER BY 1", warehouse) == [("1", "1.jpg"), ("2", "2.jpg")]


def test_a_short_name_stands_for_a_photo_only_if_no_other_fits(tmp_path, warehouse):
    source = make_source(tmp_path / "source")
    for shade, name in enumerate(("x/a.png", "y/a.png", "y/b.png")):
        save(source / "images" / name, shade)
    write_csv(source / "photos.csv", ("image", "people"), [("a.png", "Ada Lovelace"), ("b.png", "Lord Byron")])
    build(source, warehouse)
    assert rows("SELECT image, file FROM photos WHERE len(people) > 0", warehouse) == [
        ("a.png", None),
        ("b.png", "y/b.png"),
    ]


def test_a_replaced_photo_is_noticed_and_an_untouched_one_is_not_read_again(tmp_path, warehouse, monkeypatch):
    source = make_source(tmp_path / "source")
    kept, replaced = save(source / "images/a.bmp"), save(source / "images/b.bmp", 1)
    build(source, warehouse)
    before = replaced.stat()
    shutil.copyfile(save(tmp_path / "same size.bmp", 2), replaced)
    os.utime(replaced, ns=(before.st_atime_ns, before.st_mtime_ns))
    store = Warehouse(warehouse)
    stored = Knowledge(store, store.manifest().tables)
    assert unchanged_photos(stored, store.manifest(), ["a.bmp", "b.bmp", "c.bmp"]) == {"a.bmp": kept}

    read, digest = [], folders.digest
    monkeypatch.setattr(folders, "digest", lambda path: read.append(path) or digest(path))
    assert not build(source, warehouse)["stages"]["photos"]["skipped"]
    assert read == [replaced]
