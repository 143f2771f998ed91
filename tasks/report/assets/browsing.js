"use strict";
// The screens that list things: the knowledge base, unknown faces, and what was taught.

const linkTo = (text, query) => tag("a", { href: `#browse?${new URLSearchParams(query)}` }, text);
const entityLink = (entity, name) => linkTo(name, { entity, name });

function relationLine({ relation, head_classes: heads, tail_classes: tails, value_type: type, unit, facts }) {
  const ends = `${heads?.join(", ") || "anything"} → ${tails?.join(", ") || type}${unit ? ` (${unit})` : ""}`;
  return tag("p", {}, linkTo(relation, { relation }), tag("span", { class: "quiet" }, `${ends} · ${counted(facts, "fact")}`));
}

async function schemaScreen() {
  const { classes, relations } = await get("schema");
  const classLine = (each) => tag("p", {}, linkTo(each.class, { class: each.class }), tag("span", { class: "quiet" }, counted(each.members, "entity", "entities")));
  const listed = (items, line) => paged("lines wraps", async (start) => [items.length, items.slice(start, start + 50).map(line)]);
  return [section(counted(classes.length, "class", "classes"), await listed(classes, classLine)),
    section(counted(relations.length, "relation"), await listed(relations, relationLine))];
}

async function browsingScreen(query) {
  if (!query.size) return schemaScreen();
  const { name, class: of, ...filter } = Object.fromEntries(query);
  const factLine = (fact) => tag("p", { class: "chain" },
    entityLink(fact.head, fact.head_name), tag("span", { class: "step" }, `— ${fact.relation} →`), entityLink(fact.tail, fact.tail_name));
  const list = await paged("lines", async (start) => {
    const page = await (of ? get("members", { of, start }) : get("facts", { ...filter, start }));
    return [page.total, page.members?.map((each) => tag("p", {}, entityLink(each.entity, each.name))) ?? page.facts.map(factLine)];
  });
  return section(of ?? name ?? filter.relation ?? filter.entity, list, row(linkTo("All classes and relations", {})));
}

function strangerCard({ group, count, faces }) {
  const [field, input] = completing({ "aria-label": `Name of group ${group}`, placeholder: "Who is this?", required: "", maxlength: 200 });
  const open = (image) => busy(card, async () => enlarge((await get("photos", { image }))[0]));
  const face = ({ image, src }) => src && button(tag("img", { src, alt: `Enlarge ${image}` }), () => open(image));
  const name = async () => {
    const named = await call("POST", "namings", { name: input.value, group });
    await showScreen(`Named ${counted(named.faces, "face")} ${named.name}${named.new_entity ? ", who is a new entity" : ""}.`);
  };
  const card = tag("article", {}, tag("h3", {}, `Group ${group} `, tag("span", { class: "quiet" }, counted(count, "face"))),
    tag("div", { class: "faces" }, faces.map(face)), form(name, {}, row(field, submit("Name"))));
  return card;
}

async function facesScreen() {
  const groups = await paged("cards", async (start) => {
    const page = await get("strangers", { start });
    return [page.total, page.groups.map(strangerCard)];
  });
  return section("Unknown faces", groups.querySelector("article") ? groups : quiet("No group of unknown faces is left to name."));
}

async function taughtScreen() {
  const [teachings, namings] = await Promise.all([get("taught"), get("namings")]);
  const undoable = (path, text, detail) => {
    const undo = () => busy(line, async () => {
      await call("DELETE", path);
      await showScreen("Undone.");
    });
    const line = tag("div", {}, tag("span", {}, text, " ", tag("b", {}, detail)), button("Undo", undo, { "aria-label": `Undo: ${text} ${detail}` }));
    return line;
  };
  const teaching = (each) => undoable(`taught/${each.teaching}`, each.question + (each.image ? ` (${each.image})` : ""), each.answers.join(", "));
  const naming = (each) => undoable(`namings/${each.naming}`, `${counted(each.faces, "face")}, as in ${each.image}:`, each.name ?? "no name");
  const lines = (items, line, none) => (items.length ? tag("div", { class: "lines" }, items.toReversed().map(line)) : quiet(none));
  const exported = `data:application/json,${encodeURIComponent(JSON.stringify({ teachings, namings }, null, 1))}`;
  return [section("Taught answers", lines(teachings, teaching, "None yet. Correct an answer where you asked it.")),
    section("Named faces", lines(namings, naming, "None yet.")),
    row(tag("a", { href: exported, download: "taught.json" }, "Download all as JSON"))];
}
