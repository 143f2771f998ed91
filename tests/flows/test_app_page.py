"""The app's page in a real browser, at a phone's width and by keyboard alone."""

import shutil
import tempfile

import pytest
from PIL import Image
from playwright.sync_api import expect

from helpers import make_source, read_csv, rows, shared
from hyperqa.flows import api
from served import FACTS, served, train

NASTY = "<img src=x onerror=alert(1)>"
PHONE = {"width": 360, "height": 740}
TOKEN = "a-secret-of-some-length"
MOST_TABS = 80
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """Two photos each of two people, of whom the gallery calls one Pelé. A third of each waits outside."""
    folder = tmp_path_factory.mktemp("page")
    source = make_source(folder / "source", [*FACTS, ("Ann", "born in", NASTY)])
    labels = read_csv(shared("data/faces/labels.csv"))[1:]
    for name in ("images", "gallery"):
        (source / name).mkdir()
    for letter, (_, entity, _) in zip("ab", labels, strict=False):
        for number, image in enumerate(image for image, who, _ in labels if who == entity):
            face = Image.open(shared(f"data/faces/photos/{image}")).crop((60, 40, 190, 210))
            face.save((folder if number == 2 else source / "images") / f"{letter}{number}.png")
    shutil.copy(shared(f"data/faces/gallery/{labels[0][1]}.jpg"), source / "gallery/Pelé.jpg")
    api.build(source, face_model=shared("data/faces/pack"), scenes="off", warehouse=folder / "w")
    train(folder / "w")
    return folder


@pytest.fixture(scope="module")
def address(archive):
    with served(archive / "w") as client:
        yield str(client.base_url)


@pytest.fixture
def page(browser, address):
    page, complaints = browser.new_page(viewport=PHONE), []

    def note(message):
        if message.type in ("error", "warning") and "status of 4" not in message.text:  # refusals are meant
            complaints.append(message.text)

    page.on("console", note)
    for event in ("pageerror", "dialog"):
        page.on(event, lambda complaint: complaints.append(complaint))
    page.goto(address)
    expect(page.get_by_label("Question")).to_be_focused()
    yield page
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    page.close()
    assert not complaints


def tab_to(page, target):
    expect(target).to_be_visible()
    for _ in range(MOST_TABS):
        if target.evaluate("node => node === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail("Tab does not reach it")


def press(page, name, role="button"):
    tab_to(page, page.get_by_role(role, name=name).first)
    page.keyboard.press("Enter")


def unfold(page, summary):
    tab_to(page, page.get_by_text(summary))
    page.keyboard.press("Enter")


def enter(page, label, text):
    tab_to(page, page.get_by_label(label).first)
    page.keyboard.press("ControlOrMeta+A")
    page.keyboard.insert_text(text)
    page.keyboard.press("Enter")


def headline(page):
    return page.locator(".headline b")


def test_asking_with_a_completed_name_and_browsing(page):
    page.keyboard.insert_text("In which country was the spouse of pierre cu")
    expect(page.get_by_role("option")).to_have_text(["Pierre Curie"])
    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
    page.keyboard.insert_text(" born?")
    page.keyboard.press("Enter")
    expect(headline(page)).to_have_text("Poland")
    assert all(part in page.locator(".answer").text_content() for part in ("probability", "Read as", "FROM facts"))
    expect(page.locator(".graph g:not(.edge) text")).to_have_text(["Pierre Curie", "Marie Curie", "Warsaw", "Poland"])

    unfold(page, "Examples")
    example = page.locator(".chip").first.inner_text()
    press(page, example)
    expect(page.locator(".answer h3")).to_have_text(example)
    enter(page, "Question", "Where was Marie Curie born on Qqq?")
    expect(headline(page)).to_have_text("No answer")
    expect(page.get_by_label("Right answer")).to_be_visible()
    enter(page, "Question", "Where was Ann born?")
    expect(headline(page)).to_have_text(NASTY)

    for name in ("Browse", "spouse", "Pierre Curie"):
        press(page, name, "link")
    expect(page.locator("h2")).to_have_text("Pierre Curie")
    expect(page.locator(".chain")).to_have_count(sum("Pierre Curie" in fact for fact in FACTS))


def test_teaching_by_typing_and_by_another_reading_and_undoing(page, archive):
    enter(page, "Question", "Where was Marie Curie born?")
    unfold(page, "Teach the right answer")
    enter(page, "Right answer", "paris")
    expect(headline(page)).to_have_text("Paris")
    expect(page.locator(".badge")).to_have_text("taught")

    unfold(page, "Teach the right answer")
    press(page, "Use this")
    page.keyboard.press("Enter")
    expect(headline(page)).to_have_text("Warsaw")
    assert rows("SELECT answers FROM taught ORDER BY teaching", archive / "w") == [(["Paris"],), (["Warsaw"],)]
    press(page, "Undo")
    expect(headline(page)).to_have_text("Paris")

    press(page, "Taught", "link")
    with page.expect_download() as download:
        press(page, "Download all", "link")
    assert "Paris" in download.value.path().read_text()
    press(page, "Undo")
    expect(page.get_by_text("None yet. Correct")).to_be_visible()
    assert rows("FROM taught", archive / "w") == []


def test_a_new_photo_is_answered_with_its_box_and_not_kept(page, archive, tmp_path, monkeypatch):
    def upload(file):
        with page.expect_file_chooser() as chooser:
            press(page, "Add a photo")
        chooser.value.set_files(file)
        expect(page.get_by_label("Question")).to_be_focused()
        enter(page, "Question", "Where was the person in this photo born?")

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    before = set(archive.rglob("*"))
    upload(archive / "a2.png")
    expect(headline(page)).to_have_text("Três Corações")
    expect(page.locator(".answer .face")).to_have_count(1)
    assert page.locator(".answer img").evaluate("image => image.decode().then(() => image.naturalWidth)") == 130
    assert set(archive.rglob("*")) == before and not list(tmp_path.iterdir())
    upload(archive / "source/facts.csv")
    expect(page.get_by_role("alert")).to_contain_text("not an image")
    expect(headline(page)).to_have_count(0)


def test_naming_a_group_of_faces_finds_their_photos(page):
    press(page, "Faces", "link")
    expect(page.locator(".faces img")).to_have_count(2)
    enter(page, "Name of group", "Frida Kahlo")
    expect(page.get_by_text("Named 2 faces Frida Kahlo.")).to_be_focused()
    press(page, "Ask", "link")
    expect(page.get_by_label("Question")).to_be_focused()
    enter(page, "Question", "Which photos show Frida Kahlo?")
    expect(page.locator(".cards .mark")).to_have_text(["Frida Kahlo"] * 2)
    assert sorted(headline(page).inner_text().split(", ")) == ["b0.png", "b1.png"]


def test_the_page_asks_for_the_token(page, archive):
    with served(archive / "w", TOKEN) as client:
        page.goto(str(client.base_url))
        enter(page, "Token", "a guess")
        expect(page.get_by_role("alert")).to_have_text("That is not the token.")
        enter(page, "Token", TOKEN)
        enter(page, "Question", "Where was Marie Curie born?")
        expect(headline(page)).to_have_text("Warsaw")
