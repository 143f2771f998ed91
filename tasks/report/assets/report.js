"use strict";
// The report's searchable lists, and the page's start.

const PAGE = 24;
const BARE_LETTERS = { ł: "l", ø: "o", đ: "d", ß: "ss", ı: "i", æ: "ae", œ: "oe" }; // these have no accent to drop

function fold(text) {
  const unaccented = text.normalize("NFKD").replace(/[\u0300-\u036f'’]/g, "").toLowerCase();
  return unaccented.replace(/[łøđßıæœ]/g, (letter) => BARE_LETTERS[letter]);
}

const choice = (label, options) => tag("select", { "aria-label": label }, options.map(([value, text]) => tag("option", { value }, text)));

// `items` gives those that pass the `controls`, and `words` all that one can be found by.
function searchable({ title, noun, placeholder, controls = [], note, items, words, show, layout = "" }) {
  const typed = new URLSearchParams(location.search).get("q") ?? "";
  const search = tag("input", { type: "search", "aria-label": `Search the ${noun}s`, placeholder, value: typed });
  const count = tag("span", { class: "quiet", role: "status" });
  const list = tag("div", { class: layout });
  const more = tag("button", { class: "more" }, "Show more");
  let found = [];
  more.onclick = () => {
    list.append(...found.slice(list.children.length, list.children.length + PAGE).map(show));
    more.hidden = list.children.length >= found.length;
  };
  function update() {
    const wanted = fold(search.value).split(/\s+/).filter(Boolean);
    const text = (item) => (item.searched ??= fold(words(item).flat(Infinity).join(" ")));
    found = items().filter((item) => wanted.every((word) => text(item).includes(word)));
    count.textContent = counted(found.length, noun);
    list.replaceChildren();
    more.onclick();
  }
  search.oninput = update;
  for (const control of controls) control.onchange = update;
  update();
  return tag("div", { id: `${noun}s` }, section(title, tag("div", { class: "controls" }, controls, search, count), note), list, more);
}

const peopleIn = (photo) => photo?.people.map((person) => person.name) ?? [];

// A stored prediction, in the shape that `ask` gives. Its probability and evidence are those of its first answer.
function asResult(row, run_id) {
  const listed = row.answers.length ? row.answers : [row.answer].filter(Boolean);
  const unlisted = row.set_size > listed.length ? ` and ${whole(row.set_size - listed.length)} more` : "";
  const answer = { answer: listed.join(", ") + unlisted, in_set: true, probability: row.probability, evidence: row.evidence, operator: row.operator };
  return { ...row, run_id, question: row.text, answers: listed.length ? [answer] : [] };
}

function answerList(data, runs, photos) {
  const unpacked = (values) => Object.fromEntries(data.columns.map((column, place) => [column, values[place]]));
  const answers = new Map(Object.entries(data.answers).map(([id, rows]) => [id, rows.map(unpacked)]));
  if (!answers.size) return null;
  function label(id) {
    const run = runs.find((each) => each.run_id === id);
    return run?.elsewhere ? `${run.label} (${ELSEWHERE[run.elsewhere]})` : (run?.label ?? id);
  }
  const verdicts = { all: () => true, wrong: (row) => row.correct === false, right: (row) => row.correct, unsure: (row) => row.unsure };
  const categories = distinct([...answers.values()].flat().flatMap((row) => row.categories ?? [])).sort();
  const run = choice("Run", [...answers.keys()].map((id) => [id, label(id)]));
  const verdict = choice("Verdict", Object.keys(verdicts).map((name) => [name, `${name} answers`]));
  const category = choice("Category", [["", "all categories"], ...categories.map((name) => [name, name])]);
  category.hidden = !categories.length;
  const photoOf = (row) => (row.same_photo ? photos.get(row.image) : null);
  return searchable({
    title: "Answers",
    noun: "answer",
    placeholder: "Search questions, facts, people",
    controls: [run, verdict, category],
    items: () => answers.get(run.value).filter((row) => verdicts[verdict.value](row) && (!category.value || row.categories?.includes(category.value))),
    words: (row) => [row.question_id, row.text, row.image, row.answers, row.gold, row.evidence, row.reading, peopleIn(photoOf(row))],
    show: (row) => showAnswer(asResult(row, run.value), photoOf(row)),
  });
}

function photoList(data) {
  const pictured = data.photos.filter((photo) => photo.src);
  const note = data.photos_left_out > 0 && quiet(`Not shown: ${counted(data.photos_left_out, "photo")}, changed or gone since the build, or past the page's limit.`);
  return (pictured.length > 0 || note) && searchable({
    title: "Photos",
    noun: "photo",
    placeholder: "Search people, objects and captions",
    note,
    layout: "photos",
    items: () => pictured,
    words: (photo) => [photo.image, photo.caption, photo.taken, peopleIn(photo), photo.objects.map((object) => object.name), photo.relations],
    show: (photo) => tag("article", {}, showPhoto(photo), quiet(photo.image, photo.taken), photo.caption && tag("p", {}, photo.caption), photo.relations.map(showChain)),
  });
}

function showReport(data) {
  const runs = colouredRuns(data.runs);
  const photos = new Map(data.photos.map((photo) => [photo.image, photo]));
  const lists = { Answers: answerList(data, runs, photos), Photos: photoList(data) };
  const counts = Object.entries(data.counts).filter(([, number]) => number).map(([name, number]) => `${whole(number)} ${name}`);
  const links = Object.entries(lists).filter(([, list]) => list).map(([name, list]) => tag("a", { href: `#${list.id}` }, name));
  return [
    tag("header", {}, tag("h1", {}, "hyperqa report"), tag("nav", {}, links)),
    quiet(counts, `data version ${data.data_version}`, !runs.length && "nothing trained yet"),
    showRuns(runs, data),
    Object.values(lists),
  ];
}
