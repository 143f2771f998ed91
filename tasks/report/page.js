"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const COLOURS = ["#2f6fdd", "#e07b1a", "#1a8754", "#b04ad1", "#d23b3b", "#0f9bab", "#8a6d1f", "#5d6878"];
const SVG = new Set(["svg", "line", "polyline", "circle", "text", "image", "rect"]);
const PAGE = 25;
const COMPARED = 12;

// Children are appended as nodes or as text, never parsed, so users' names cannot become markup.
function tag(name, attributes, ...children) {
  const node = SVG.has(name) ? document.createElementNS("http://www.w3.org/2000/svg", name) : document.createElement(name);
  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

const percent = (value) => (value == null ? "–" : `${(100 * value).toFixed(1)}%`);
const distinct = (values) => [...new Set(values)];
const section = (title, ...children) => tag("section", {}, tag("h2", {}, title), children);

function photo(image) {
  if (!Object.hasOwn(data.photos, image)) return null;
  const { jpeg, width, height, boxes } = data.photos[image];
  const scale = 280 / Math.max(width, height);
  const size = { width: width * scale, height: height * scale };
  const marks = boxes.map(([kind, name, ...box]) => {
    const [x, y, right, bottom] = box.map((value) => value * scale);
    const stroke = kind === "face" ? "#ffd23f" : "#4fd1ff";
    return [tag("rect", { x, y, width: Math.max(right - x, 0), height: Math.max(bottom - y, 0), stroke }), tag("text", { x: x + 2, y: Math.max(y - 3, 10) }, name)];
  });
  return tag("svg", { class: "photo", role: "img", "aria-label": image, ...size }, tag("image", { href: `data:image/jpeg;base64,${jpeg}`, ...size }), marks);
}

function attention(text) {
  if (!text) return null;
  const { rows, columns, weights } = JSON.parse(text);
  const cell = (weight) => tag("td", { style: `background: rgb(47 111 221 / ${Number(weight)}%)`, title: `${weight}%` });
  return tag("table", { class: "map" },
    tag("tr", {}, tag("th", {}, "attention"), columns.map((column) => tag("th", {}, column))),
    rows.map((row, place) => tag("tr", {}, tag("th", {}, row), weights[place].map(cell))));
}

function card(values) {
  const row = Object.fromEntries(data.columns.map((column, place) => [column, values[place]]));
  const chain = (nodes) => tag("div", {}, nodes.map((node, place) => tag("span", { class: place % 2 ? "step" : "node" }, place % 2 ? `${node} →` : node)));
  const verdict = row.correct == null ? "" : row.correct ? "right" : "wrong";
  const about = [verdict, row.answers.length && percent(row.probability), row.operator, row.image, verdict && `question ${row.question_id}`];
  return tag("article", { class: verdict }, photo(row.image), tag("div", {},
    tag("h3", {}, row.text),
    tag("p", {}, tag("b", {}, row.answers.join(", ") || "No answer"), " ", tag("span", { class: "quiet" }, about.filter(Boolean).join(" · "))),
    row.correct === false && tag("p", {}, `Expected: ${row.gold.slice(0, 30).join(", ")}`),
    row.evidence.map(chain), attention(row.attention)));
}

function chart(title, labels, lines, format = percent) {
  const values = lines.flatMap((line) => line.values).filter((value) => value != null);
  if (!values.length) return null;
  const least = values.reduce((a, b) => Math.min(a, b)), most = values.reduce((a, b) => Math.max(a, b));
  const low = least === most ? least - 0.01 : least;
  const x = (place) => 62 + (labels.length > 1 ? (250 * place) / (labels.length - 1) : 125);
  const y = (value) => 112 - (100 * (value - low)) / (most - low);
  const every = Math.ceil(labels.length / 6);
  return section(title, tag("svg", { viewBox: "0 0 340 136", role: "img", "aria-label": title },
    [low, (low + most) / 2, most].map((value) => [
      tag("line", { x1: 54, x2: 325, y1: y(value), y2: y(value), stroke: "#e5e8ee" }),
      tag("text", { x: 48, y: y(value) + 4, "text-anchor": "end" }, format(value))]),
    labels.map((label, place) => place % every === 0 && tag("text", { x: x(place), y: 131, "text-anchor": "middle" }, label)),
    lines.map(({ values, colour }) => {
      const points = values.flatMap((value, place) => (value == null ? [] : [[x(place), y(value)]]));
      return [tag("polyline", { points: points.join(" "), fill: "none", stroke: colour, "stroke-width": 1.5 }),
        points.map(([cx, cy]) => tag("circle", { cx, cy, r: 2.2, fill: colour }))];
    })));
}

function answers(runs) {
  const listed = Object.keys(data.answers);
  if (!listed.length) return null;
  const option = (value, label) => tag("option", { value }, label);
  const run = tag("select", { "aria-label": "Run" }, listed.map((id) => option(id, runs.find((other) => other.run_id === id)?.label ?? id)));
  const verdict = tag("select", { "aria-label": "Verdict" }, option("", "right and wrong"), option("false", "wrong"), option("true", "right"));
  const search = tag("input", { type: "search", placeholder: "Search questions, answers and evidence", value: new URLSearchParams(location.search).get("q") ?? "" });
  const [count, list, more] = [tag("span", { class: "quiet" }), tag("div", {}), tag("button", {}, "Show more")];
  const searched = ["question_id", "text", "image", "answers", "gold", "evidence"].map((column) => data.columns.indexOf(column));
  const correct = data.columns.indexOf("correct");
  let found = [];
  more.onclick = () => {
    list.append(...found.slice(list.children.length, list.children.length + PAGE).map(card));
    more.hidden = list.children.length >= found.length;
  };
  const update = () => {
    const words = search.value.toLowerCase().split(" ").filter(Boolean);
    const text = (row) => (row.searchable ??= searched.map((place) => row[place]).join(" ").toLowerCase());
    found = data.answers[run.value].filter((row) => (!verdict.value || String(row[correct]) === verdict.value) && words.every((word) => text(row).includes(word)));
    count.textContent = `${found.length.toLocaleString("en")} questions`;
    list.replaceChildren();
    more.onclick();
  };
  run.onchange = verdict.onchange = search.oninput = update;
  update();
  return [section("Answers", tag("div", { class: "controls" }, run, verdict, search, count)), list, more];
}

function report() {
  const byRun = (rows) => Map.groupBy(rows, (row) => row.run_id);
  const [metrics, epochs] = [byRun(data.metrics), byRun(data.epochs)];
  const runs = data.runs.toReversed().map((run, place) => {
    const scores = metrics.get(run.run_id) ?? [];
    return { ...run, scores, label: `${run.model} ${run.run_id.slice(-4)}`, colour: place < COMPARED ? COLOURS[place % COLOURS.length] : "transparent",
      latest: scores.filter((score) => score.evaluation_id === scores.at(-1).evaluation_id), epochs: epochs.get(run.run_id) ?? [] };
  });
  const compared = runs.slice(0, COMPARED);
  const swatch = (run) => tag("span", { class: "swatch", style: `background: ${run.colour}` });
  const score = (run, metric, category = null) => run.latest.find((row) => row.metric === metric && row.category === category)?.value;
  const bar = (run, value) => tag("td", { class: "bar", style: `background: linear-gradient(90deg, ${run.colour}44 ${100 * (value ?? 0)}%, transparent 0)` }, percent(value));
  const headings = (...names) => tag("tr", {}, names.map((name) => tag("th", {}, name)));
  const headline = ["accuracy", "accuracy@3", "set_f1", "accuracy_oracle", "predcls_recall@50", "sgcls_recall@50", "sgdet_recall@50"].filter((metric) => runs.some((run) => score(run, metric) != null));
  const categories = distinct(compared.flatMap((run) => run.latest.map((row) => row.category))).filter(Boolean).sort();
  const versions = distinct(data.metrics.map((row) => row.data_version));
  const main = (row) => row.category == null && ["accuracy", "predcls_recall@50"].includes(row.metric);
  const counted = ["facts", "entities", "relations", "questions"].map((name) => `${data.build[name].toLocaleString("en")} ${name}`);
  return [
    tag("h1", {}, "hyperqa report"),
    tag("p", { class: "quiet" }, [...counted, `data version ${data.build.data_version}`].join(" · ")),
    section("Runs", runs.length ? tag("table", {}, headings("run", "model", "split", "fold", "seed", "wording", "seconds", "tested on", ...headline),
      runs.map((run) => tag("tr", {}, tag("td", {}, swatch(run), run.run_id),
        [run.model, run.split, run.fold, run.seed, run.wording, Math.round(run.seconds), run.latest[0]?.questions ?? 0].map((value) => tag("td", {}, value)),
        headline.map((metric) => bar(run, score(run, metric)))))) : "Nothing has been trained yet."),
    categories.length > 0 && section("Accuracy by category", tag("table", {}, headings("", ...categories),
      compared.map((run) => tag("tr", {}, tag("td", {}, swatch(run), run.label), categories.map((category) => bar(run, score(run, "accuracy", category))))))),
    tag("div", { class: "charts" },
      chart("Validation score by epoch", distinct(compared.flatMap((run) => run.epochs.map((row) => row.epoch))).sort((a, b) => a - b),
        compared.map((run) => ({ colour: run.colour, values: run.epochs.map((row) => row.validation) })), (value) => value.toFixed(2)),
      chart("Accuracy over re-evaluations, by data version", versions.map((version) => version.slice(0, 6)),
        compared.map((run) => ({ colour: run.colour, values: versions.map((version) => run.scores.findLast((row) => main(row) && row.data_version === version)?.value) }))),
      chart("Answers that a walk reaches, by hops", Object.keys(data.build.reachable), [{ colour: COLOURS.at(-1), values: Object.values(data.build.reachable) }])),
    answers(runs),
  ];
}

document.querySelector("main").replaceWith(tag("main", {}, data.card ? card(data.card) : report()));
