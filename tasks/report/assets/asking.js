"use strict";
// The screen to ask in, and to correct an answer.

const PHOTOS_AT_ONCE = 12;

// The photos that an answer names or rests on, each with the boxes that it used.
async function answerPhotos(result, asked) {
  const chosen = result.answers.filter((candidate) => candidate.in_set);
  const boxes = chosen.flatMap((candidate) => candidate.boxes);
  const marked = (photo) => ({ ...photo, marks: boxes.filter((box) => box.image === photo.image) });
  const names = distinct([...chosen.map((candidate) => candidate.answer), ...boxes.map((box) => box.image)]);
  const wanted = names.filter((name) => name !== asked?.image).slice(0, PHOTOS_AT_ONCE);
  const photos = health.photos > 0 && wanted.length ? await get("photos", wanted.map((name) => ["image", name])).catch(() => []) : [];
  return [asked && marked(asked), photos.map(marked), names.length > wanted.length + 1];
}

function otherReadings(result) {
  const readings = new Map();
  for (const { answer, reading, whole_set: all } of result.answers.filter((candidate) => !candidate.in_set)) {
    const key = reading ?? answer;
    readings.set(key, { reading, answers: all ?? [...(readings.get(key)?.answers ?? []), answer] });
  }
  return [...readings.values()];
}

function teachingForm(question, result, photo, askAgain) {
  if (photo && !photo.stored) return section("Teach", quiet("This photo is not kept. To teach about it, add it to the source and build."));
  const answers = tag("div", {});
  const addAnswer = (value = "") => {
    const [field, input] = completing({ "aria-label": "Right answer", placeholder: "The right answer", value });
    answers.append(row(field));
    return input;
  };
  const teach = async () => {
    const given = [...answers.querySelectorAll("input")].map((input) => input.value.trim()).filter(Boolean);
    if (!given.length) throw new Error("Type the right answer, or choose a reading.");
    const taught = await call("POST", "taught", { question, answers: given, image: photo?.image });
    const unknown = taught.not_in_data.length ? ` The data has nothing called ${taught.not_in_data.join(", ")}, so that cannot be learned.` : "";
    await askAgain(`Taught. The next \`hyperqa train\` learns from it.${unknown}`);
  };
  const confirm = submit("Teach");
  const offer = (label, { reading, answers: all }) => tag("p", {},
    tag("span", {}, tag("b", {}, all.slice(0, MEMBERS_IN_VIEW).join(", "), all.length > MEMBERS_IN_VIEW && ` and ${all.length - MEMBERS_IN_VIEW} more`), " ", tag("span", { class: "quiet" }, reading)),
    button(label, () => {
      fill(answers);
      all.forEach((answer) => addAnswer(answer));
      confirm.focus();
    }));
  const chosen = result.answers.filter((candidate) => candidate.in_set).map((candidate) => candidate.answer);
  addAnswer();
  const details = folded(result.unsure ? "Teach the right answer" : "Wrong? Teach the right answer", form(teach, {},
    tag("div", { class: "lines" }, result.unsure && chosen.length > 0 && offer("This is right", { reading: result.reading, answers: chosen }),
      otherReadings(result).map((reading) => offer("Use this", reading))),
    answers, row(confirm, button("Add another answer", () => addAnswer().focus()))));
  details.open = result.unsure;
  const undo = () => busy(box, async () => {
    await call("DELETE", `taught/${result.taught}`);
    await askAgain("Undone.");
  });
  const box = tag("section", {}, result.taught && row("This answer was taught.", button("Undo", undo)), details);
  return box;
}

function askingScreen() {
  const [field, input] = completing({ "aria-label": "Question", placeholder: "Ask a question", required: "", maxlength: 2000 });
  const picker = tag("input", { type: "file", accept: "image/*,.heic,.heif", hidden: "", onchange: () => attach(picker.files[0]) });
  const attached = tag("span", { class: "quiet" });
  const remove = button("Remove the photo", () => attach(null), { hidden: "" });
  const examples = row();
  const offered = Object.assign(folded("Examples", examples), { open: true });
  const status = tag("p", { role: "status", tabindex: -1 });
  const shown = tag("div", { "aria-live": "polite" });
  let photo = null; // a dropped file, or the name of one of the warehouse's

  function attach(chosen) {
    photo = chosen;
    attached.textContent = photo ? (photo.name ?? photo) : "or drop one on this page";
    remove.hidden = !photo;
    picker.value = "";
    input.focus();
  }

  async function reply(question, about) {
    if (about instanceof File) {
      const upload = new FormData();
      upload.append("question", question);
      upload.append("photo", about);
      return call("POST", "ask/photo", upload);
    }
    const result = await call("POST", "ask", { question, image: about });
    return about ? { ...result, photo: { ...(await get("photos", { image: about }))[0], stored: true } } : result;
  }

  async function answer(question, about) {
    const result = await reply(question, about);
    const [asked, photos, hasMore] = await answerPhotos(result, result.photo);
    const askAgain = async (message) => {
      await answer(question, about);
      status.textContent = message;
      status.focus();
    };
    const card = (each) => tag("div", {}, showPhoto(each), row(tag("span", { class: "quiet" }, each.image), button("Ask about it", () => attach(each.image))));
    fill(shown, showAnswer(result, asked),
      !result.unsure && photos.length > 0 && section("Photos", tag("div", { class: "cards" }, photos.map(card)), hasMore && quiet(`The first ${photos.length} are shown.`)),
      !result.unsure && showGraph(result), teachingForm(question, result, result.photo, askAgain));
  }

  const ask = () => {
    fill(shown); // the last answer must not stand under a new question that fails
    fill(status);
    offered.open = false; // on a phone they would push the answer out of sight
    return answer(input.value, photo);
  };
  const asking = form(ask, {}, row(field, submit("Ask")),
    tag("div", { class: "row", ...(!health.photos && { hidden: "" }) }, button("Add a photo", () => picker.click()), picker, attached, remove));
  const example = (text) => button(text, () => {
    input.value = text;
    attach(null);
    asking.requestSubmit();
  }, { class: "chip" });

  document.ondragover = (event) => {
    event.preventDefault();
    document.body.classList.add("dropping");
  };
  document.ondragleave = () => document.body.classList.remove("dropping");
  document.ondrop = (event) => {
    document.ondragleave();
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    location.hash = "ask";
    attached.parentNode.hidden = false;
    attach(event.dataTransfer.files[0]);
  };
  attach(null);
  const screen = tag("div", {}, tag("section", { class: "asking" }, asking, offered), status, shown);
  return async () => {
    get("examples").then((texts) => fill(examples, texts.map(example)), (error) => fill(examples, quiet(error.message)));
    return screen;
  };
}
