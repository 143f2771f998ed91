"use strict";
// The one way to show an answer. `showAnswer` takes what `hyperqa ask --json` prints.

const LEAST_ALTERNATIVE = 0.001;
const CHAINS_IN_VIEW = 8;
const MEMBERS_IN_VIEW = 10;

// The pointer model closes its evidence with its operator and measure.
const MEASURES = { value: "value", count: "count", difference: "difference", elapsed: "time between the dates" };
const OPERATORS = {
  "pick least": () => "the least",
  "pick greatest": () => "the greatest",
  "over threshold": (measure) => `${measure} above a learned limit`,
  "under threshold": (measure) => `${measure} below a learned limit`,
  "at least": (measure) => `${measure} of at least`,
  "at most": (measure) => `${measure} of at most`,
  over: (measure) => `${measure} above`,
  under: (measure) => `${measure} below`,
  least: (measure) => `the least ${measure}`,
  greatest: (measure) => `the greatest ${measure}`,
  gap: (measure) => `the gap in ${measure}`,
  linked: () => "being linked to each other",
  intersection: () => "having one in common",
  equality: () => "being the same",
};
const OPERATION = new RegExp(`^(?:(${Object.keys(OPERATORS).join("|")})\\b ?)?(${Object.keys(MEASURES).join("|")})?(.*)$`, "s");

function conclusion([label, verb, result], operator) {
  if (!label.startsWith(operator)) return `${label} ${verb} ${result}`;
  const [, name, measure, rest] = label.match(OPERATION);
  const noun = MEASURES[measure] ?? "value";
  const phrase = name ? OPERATORS[name](noun) : measure ? `the ${noun}` : "";
  return `${phrase}${rest.replace(/^ from (\S+) to /, ", between $1 and ")} ${verb} ${result}`;
}

// A step backwards keeps its relation's name, and turns the arrow round.
function showChain(chain) {
  const step = (label) => (label.startsWith("^") ? `← ${label.slice(1)} —` : `— ${label} →`);
  const part = (text, place) => (place % 2 ? tag("span", { class: "step" }, step(text)) : tag("span", { class: "node" }, text));
  return tag("div", { class: "chain" }, chain.map(part));
}

const concludes = (chain, operator) => chain.length === 3 && ["is", "holds for"].includes(chain[1]) && operator !== "walk";

function showEvidence({ evidence, operator }) {
  if (operator === "taught") return tag("p", { class: "quiet" }, "It rests on what was taught, and on no fact.");
  if (!evidence.length) return tag("p", { class: "caution" }, "No fact behind it.");
  const facts = evidence.filter((chain) => !concludes(chain, operator)).map(showChain);
  const more = facts.slice(CHAINS_IN_VIEW);
  return [
    facts.slice(0, CHAINS_IN_VIEW),
    more.length > 0 && folded(counted(more.length, "more fact"), more),
    evidence.filter((chain) => concludes(chain, operator)).map((chain) => tag("p", { class: "conclusion" }, `So: ${conclusion(chain, operator)}.`)),
  ];
}

const showReading = ({ reading }) => reading && tag("p", {}, tag("span", { class: "quiet" }, "Read as "), reading);

function showCandidate(candidate) {
  const sureness = tag("span", { class: "quiet" }, `probability ${percent(candidate.probability)}`);
  return tag("div", { class: "candidate" }, tag("p", {}, tag("b", {}, candidate.answer), " ", sureness),
    !candidate.in_set && showReading(candidate), showEvidence(candidate));
}

function showAttention({ rows, columns, weights }) {
  const cell = (weight) => tag("td", { style: `background: rgb(47 111 221 / ${Number(weight)}%)`, title: `${weight}%` });
  const heading = (text) => tag("th", {}, text.replaceAll(/(^| )\^/g, "$1← "));
  return tag("div", { class: "scrolls" }, tag("table", { class: "map" },
    tag("tr", {}, tag("th", {}), columns.map(heading)),
    rows.map((row, place) => tag("tr", {}, heading(row), weights[place].map(cell)))));
}

// A scored answer also has `correct`, `gold`, `question_id`, `categories` and `attention`.
function showAnswer(result, photo) {
  const chosen = result.answers.filter((candidate) => candidate.in_set);
  const others = result.answers.filter((candidate) => !candidate.in_set && candidate.probability >= LEAST_ALTERNATIVE);
  const verdict = result.correct == null ? "" : result.correct ? "right" : "wrong";
  // A guess must not read as the answer. A scored one does stand there, since it is what was marked.
  const isGuess = result.unsure && chosen.length > 0 && !verdict;
  const headline = (!isGuess && chosen.map((candidate) => candidate.answer).join(", ")) || "No answer";
  const rest = chosen.slice(MEMBERS_IN_VIEW);
  const probability = chosen.length === 1 && !result.taught && !isGuess && tag("span", { class: "quiet" }, `probability ${percent(chosen[0].probability)}`);
  const members = [
    showReading(result),
    chosen.length === 1 && !isGuess ? showEvidence(chosen[0]) : chosen.slice(0, MEMBERS_IN_VIEW).map(showCandidate),
    rest.length > 0 && folded(counted(rest.length, "more answer"), rest.map(showCandidate)),
  ];
  return tag("article", { class: `answer ${verdict}` }, photo && showPhoto(photo), tag("div", {},
    tag("h3", {}, result.question),
    tag("p", { class: "headline" }, tag("b", {}, headline), probability,
      result.unsure && chosen.length > 0 && badge("unsure", "unsure"), result.taught && badge("right", "taught"),
      verdict && badge(verdict, verdict)),
    result.reason && tag("p", { class: "caution" }, result.reason),
    result.suggestions?.length > 0 && tag("p", {}, `The nearest names: ${result.suggestions.join(", ")}`),
    verdict === "wrong" && tag("p", {}, `Expected: ${result.gold.join(", ")}`),
    isGuess ? folded("Only a guess", members) : members,
    others.length > 0 && folded(counted(others.length, "alternative"), others.map(showCandidate)),
    result.sql && folded("SQL", tag("pre", {}, result.sql)),
    result.attention && folded("The model's attention", showAttention(JSON.parse(result.attention))),
    quiet(`run ${result.run_id}`, result.question_id && `question ${result.question_id}`, result.categories ?? [], result.image)));
}
