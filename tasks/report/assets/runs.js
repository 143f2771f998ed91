"use strict";
// The report's runs, side by side.

const COLOURS = ["#2f6fdd", "#e07b1a", "#1a8754", "#b04ad1", "#d23b3b", "#0f9bab", "#8a6d1f", "#5d6878"];
const ELSEWHERE = { version: "other data version", set: "other data set" };

const section = (title, ...children) => tag("section", {}, tag("h2", {}, title), children);
const elsewhere = (run) => run.elsewhere && badge("unsure", ELSEWHERE[run.elsewhere]);
const barStyle = (run, share) => `background: linear-gradient(90deg, ${run.colour}40 ${100 * (share ?? 0)}%, transparent 0)`;

// The latest runs get a colour each, and are the ones that are compared.
function colouredRuns(runs) {
  return runs.map((run, place) => ({ ...run, colour: COLOURS[place] ?? "#aab2bf", compared: place < COLOURS.length }));
}

function pairs(entries) {
  return tag("dl", {}, entries.map(([name, value]) => tag("div", {}, tag("dt", {}, name), tag("dd", {}, String(value)))));
}

function showRun(run) {
  const interval = (score) => (score.low == null ? "" : ` (${percent(score.low)} to ${percent(score.high)})`);
  const { headline } = run;
  return tag("details", { class: "run" },
    tag("summary", {},
      tag("span", {}, swatch(run.colour), tag("b", {}, run.label), " ", elsewhere(run)),
      tag("span", { class: "quiet wide" }, `${run.split} split · trained in ${whole(Math.round(run.seconds))} s`,
        headline && ` · ${headline.metric}, tested on ${whole(headline.questions)}`),
      tag("span", { class: "bar", style: barStyle(run, headline?.value) }, headline ? percent(headline.value) : "no score")),
    quiet(`run ${run.run_id}`, `data set ${run.data}`, run.data_version && `scored on data version ${run.data_version}`),
    tag("h3", {}, "Scores, with their 95% intervals"),
    pairs(run.scores.filter((score) => score.category == null).map((score) => [score.metric, percent(score.value) + interval(score)])),
    tag("h3", {}, "Settings"),
    pairs(Object.entries(run.settings)));
}

function categoryTable(runs) {
  const scored = runs.filter((run) => run.compared && run.elsewhere !== "set" && run.scores.some((score) => score.category));
  const categories = distinct(scored.flatMap((run) => run.scores.map((score) => score.category))).filter(Boolean).sort();
  function cell(run, category) {
    const score = run.scores.find((each) => each.category === category);
    return tag("td", { class: "bar", style: barStyle(run, score?.value) },
      percent(score?.value), score && tag("span", { class: "quiet" }, ` of ${whole(score.questions)}`));
  }
  return categories.length > 0 && section("Accuracy by category", tag("div", { class: "scrolls" }, tag("table", { class: "categories" },
    tag("tr", {}, tag("th", {}, "category"), scored.map((run) => tag("th", {}, swatch(run.colour), run.label, tag("div", {}, elsewhere(run))))),
    categories.map((category) => tag("tr", {}, tag("th", {}, category), scored.map((run) => cell(run, category)))))));
}

// Each model has a validation score of its own kind, so each gets its own chart.
function learningCharts(runs) {
  return [...Map.groupBy(runs, (run) => run.model)].map(([model, ofModel]) => lineChart({
    title: `Validation by epoch: ${model}`,
    xTitle: "epoch",
    yTitle: "validation score",
    labels: Array.from({ length: Math.max(...ofModel.map((run) => run.validation.length)) }, (_, place) => place + 1),
    series: ofModel.map((run) => ({ ...run, values: run.validation })),
    format: (value) => value.toFixed(2),
  }));
}

function historyCharts(runs, versions) {
  const scored = runs.filter((run) => run.headline && run.elsewhere !== "set");
  return [...Map.groupBy(scored, (run) => run.headline.metric)].map(([metric, ofMetric]) => {
    const seen = versions.filter((version) => ofMetric.some((run) => version in run.history));
    return lineChart({
      title: "Scores over re-evaluations",
      xTitle: "data version",
      yTitle: metric,
      labels: seen.map((version) => version.slice(0, 6)),
      series: ofMetric.map((run) => ({ ...run, values: seen.map((version) => run.history[version]) })),
      format: percent,
    });
  });
}

function reachChart(reachable) {
  return lineChart({
    title: "Answers reached, by hops",
    xTitle: "hops, at most",
    yTitle: "share of questions",
    labels: Object.keys(reachable),
    series: [{ label: "answer reached", colour: COLOURS.at(-1), values: Object.values(reachable) }],
    format: percent,
  });
}

function showRuns(runs, data) {
  const compared = runs.filter((run) => run.compared);
  return [
    runs.length > 0 && section("Runs", runs.map(showRun)),
    categoryTable(runs),
    tag("div", { class: "charts" }, learningCharts(compared), historyCharts(compared, data.versions), reachChart(data.reachable)),
  ];
}
