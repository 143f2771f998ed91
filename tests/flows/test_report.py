"""The report and the card, in a real browser that can resolve no host."""

import pytest
from PIL import Image

from helpers import make_source, rows, small_archive, write_csv
from hyperqa.flows import api

NASTY = "</script><script>alert(1)</script>"
PHONE = {"width": 360, "height": 740}


@pytest.fixture
def opened(browser):
    page, complaints = browser.new_page(viewport=PHONE), []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda complaint: complaints.append(complaint))

    def open_file(path):
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        return page

    yield open_file
    page.close()
    assert not complaints


@pytest.fixture
def report(opened, tmp_path):
    def open_report(warehouse, **options):
        api.report(out=tmp_path / "report.html", warehouse=warehouse, **options)
        return opened(tmp_path / "report.html")

    return open_report


@pytest.fixture
def pictured(trained, sample):
    """The demo's run on a source where a town is named like a script, and whose photos have pixels and boxes."""
    ((town,),) = rows(
        "SELECT answer FROM predictions WHERE correct AND evidence[1][-2] = 'born in' ORDER BY 1 LIMIT 1", trained
    )
    write_csv(sample / "entities.csv", ("id", "name"), [(town, NASTY)])
    images = [image for (image,) in rows("SELECT image FROM photos", trained)]
    (sample / "images").mkdir()
    for shade, image in enumerate(images):
        Image.new("L", (60, 40), 4 * shade).save(sample / "images" / image)
    objects = [(image, "<b>lamp", 5, 5, 30, 30) for image in images]
    write_csv(sample / "scene_objects.csv", ("image", "name", "x1", "y1", "x2", "y2"), objects)
    api.build(sample, warehouse=trained)
    return trained


def found(page, kind, text):
    page.locator(f"#{kind} input").fill(text)
    return int(page.locator(f"#{kind} [role=status]").inner_text().split()[0])


def test_runs_show_their_score_settings_counts_and_data_version(pictured, report):
    assert "other data version" in report(pictured).locator(".run summary").inner_text()
    scored = api.evaluate(warehouse=pictured)
    page = report(pictured, runs=[scored["run_id"][-4:]])
    summary = page.locator(".run summary").inner_text()
    assert "other data" not in summary and f"{scored['metrics']['accuracy']:.1%}" in summary
    assert "learning_rate" in page.locator(".run").text_content()
    chart = page.locator("section", has_text="over re-evaluations").text_content()
    assert all(text in chart for text in ("0%50%100%", "data version", "accuracy", scored["run_id"][-4:]))

    query = f"SELECT category, questions FROM metrics WHERE evaluation_id = '{scored['evaluation_id']}'"
    category, count = rows(f"{query} AND category IS NOT NULL ORDER BY 1", pictured)[0]
    assert page.locator(".categories td").first.inner_text().endswith(f" of {count}")
    page.get_by_label("Category").select_option(category)
    assert found(page, "answers", "") == count


def test_search_finds_people_without_accents_and_a_replaced_photo_loses_its_names(pictured, sample, report):
    evaluation = api.evaluate(warehouse=pictured)["evaluation_id"]
    page = report(pictured)
    assert found(page, "answers", "alert") > 0 and NASTY in page.locator("#answers article").first.text_content()
    ((with_pele,),) = rows("SELECT count(*) FROM photos WHERE 'Pelé' IN people", pictured)
    assert found(page, "photos", "pele") == with_pele > 0
    image, person = rows(
        f"""SELECT image, person FROM predictions
            JOIN (SELECT image, unnest(people) AS person FROM photos) USING (image)
            WHERE evaluation_id = '{evaluation}' AND person NOT IN evidence::VARCHAR ORDER BY ALL""",
        pictured,
    )[0]
    assert found(page, "answers", f"{image} {person}") == found(page, "answers", image) > 0
    assert page.locator("#answers img").count() > 0

    Image.new("RGB", (60, 40), "red").save(sample / "images" / image)
    for pictures in (0, 1):  # before the next build, and after it
        page = report(pictured)
        assert found(page, "photos", image) == pictures
        assert found(page, "answers", image) > 0 and page.locator("#answers img").count() == 0
        api.build(warehouse=pictured)


def test_photos_show_their_faces_with_no_questions_and_enlarge_by_keyboard(tmp_path, warehouse, report):
    api.build(**small_archive(tmp_path / "archive"), warehouse=warehouse)
    page = report(warehouse)
    first = page.locator("#photos article").first
    image = first.locator("img").get_attribute("alt")
    names = rows(f"SELECT name FROM faces JOIN entities USING (entity) WHERE image = '{image}' ORDER BY x1", warehouse)
    assert names and all(name in first.inner_text() for (name,) in names)
    first.get_by_role("button").press("Enter")
    assert page.locator("dialog .face").count() == len(rows(f"FROM faces WHERE image = '{image}'", warehouse))
    page.keyboard.press("Escape")
    page.locator("dialog").wait_for(state="detached")


def test_a_card_shows_every_answers_facts_and_is_never_left_from_the_last_question(pictured, sample, opened, tmp_path):
    model, card = api.load(warehouse=pictured), tmp_path / "card.html"

    def shown(question, **options):
        model.ask(question, card=str(card), **options)
        return opened(card).locator("article").inner_text()

    both = shown("What is the occupation of Marie Curie?")
    assert both.count("— occupation →") == 2 and model.checkpoint.run_id in both
    nothing = shown("Where was Zyx Qqq born?")
    assert "No answer" in nothing and "Zyx Qqq" in nothing and "occupation" not in nothing
    assert "<b>lamp" in shown("Who is on the left?", image=next((sample / "images").iterdir()))
    with pytest.raises(api.UserError, match="stays"):
        model.ask("Where was Pelé born?", card=sample / "facts.csv")


def test_an_answer_is_shown_in_words(tmp_path, warehouse, report):
    api.build(make_source(tmp_path / "source"), warehouse=warehouse)
    evidence = [["Zola", "^written by", "Nana"], ["over threshold value from 3 to 5", "holds for", "Zola"]]
    answers = [
        {"answer": "1", "probability": 0.057, "in_set": True, "operator": "classifier", "evidence": []},
        {"answer": "2", "probability": 0.05, "in_set": False, "operator": "over threshold value", "evidence": evidence},
    ]
    result = {"question": "?", "run_id": "r", "answers": answers, "unsure": True, "reason": "Why.", "sql": "FROM facts"}
    text = report(warehouse).evaluate("result => showAnswer(result).textContent", result)
    expected = ("probability 5.7%", "unsure", "Why.", "No fact behind it", "← written by —", "FROM facts")
    assert all(part in text for part in expected) and "value above a learned limit, between 3 and 5" in text
    assert not any(raw in text for raw in ("^", "classifier", "threshold"))
