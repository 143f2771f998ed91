"use strict";
// A photo with its faces, objects and scene graph, from what `photos.py` gives. `marks` are an answer's `boxes`.

function photoBox(photo, kind, label, [left, top, right, bottom]) {
  const across = (pixels) => `${(100 * pixels) / photo.width}%`;
  const down = (pixels) => `${(100 * pixels) / photo.height}%`;
  const style = `left: ${across(left)}; top: ${down(top)}; width: ${across(right - left)}; height: ${down(bottom - top)}`;
  return tag("span", { class: `box ${kind}`, style }, tag("span", {}, label));
}

// Faces carry numbers and the names stand below, so that a group's names never overprint.
function picture(photo, withObjects) {
  const objects = withObjects ? photo.objects.filter((object) => object.box) : [];
  return tag("span", { class: "picture", style: `--shape: ${photo.width / photo.height}` },
    tag("img", { src: photo.src, alt: photo.image, loading: "lazy" }),
    objects.map((object) => photoBox(photo, "object", object.name, object.box)),
    (photo.marks ?? []).map((mark) => photoBox(photo, "mark", mark.name, [mark.x1, mark.y1, mark.x2, mark.y2])),
    photo.people.map((person, place) => person.box && photoBox(photo, "face", String(place + 1), person.box)));
}

function peopleList(photo) {
  const entry = (person, place) => tag("li", {}, tag("span", { class: "number" }, String(place + 1)), person.name);
  return photo.people.length > 0 && tag("ol", { class: "people" }, photo.people.map(entry));
}

function objectList(photo) {
  const names = distinct(photo.objects.map((object) => object.name));
  return names.length > 0 && quiet(`Objects: ${names.join(", ")}`);
}

function enlarge(photo) {
  const dialog = tag("dialog", { "aria-label": photo.image, onclose: () => dialog.remove() },
    tag("header", {}, tag("h3", {}, photo.image), tag("button", { onclick: () => dialog.close() }, "Close")),
    tag("div", { class: "scrolls", tabindex: 0 }, picture(photo, true)), peopleList(photo), objectList(photo),
    photo.caption && tag("p", {}, photo.caption), photo.relations.map(showChain));
  dialog.onclick = (event) => event.target === dialog && dialog.close();
  document.body.append(dialog);
  dialog.showModal();
}

function showPhoto(photo) {
  const button = { class: "enlarge", title: "Enlarge", "aria-label": `Enlarge ${photo.image}`, onclick: () => enlarge(photo) };
  const hasFaces = photo.people.some((person) => person.box);
  return tag("figure", {}, photo.src && tag("button", button, picture(photo, !hasFaces && !photo.marks?.length)), peopleList(photo), objectList(photo));
}
