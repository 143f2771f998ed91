"use strict";
const PLOT = { width: 360, height: 200, left: 54, right: 348, top: 16, bottom: 160 };
const MOST_TICKS = 6;
const MOST_LABELLED_POINTS = 8;

const swatch = (colour) => tag("span", { class: "swatch", style: `background: ${colour}` });

// The axis always takes in zero, and for scores between 0 and 1 the whole of that range.
function valueAxis(values) {
  const low = Math.floor(Math.min(0, ...values));
  const high = Math.ceil(Math.max(0, ...values)) || (low < 0 ? 0 : 1);
  return { ticks: [low, (low + high) / 2, high], y: (value) => PLOT.bottom - ((PLOT.bottom - PLOT.top) * (value - low)) / (high - low) };
}

// Each series has a `label`, a `colour` and one value per label on the x axis, which may be null.
function lineChart({ title, xTitle, yTitle, labels, series, format }) {
  const drawn = series.filter((line) => line.values.some((value) => value != null));
  if (!drawn.length) return null;
  const { ticks, y } = valueAxis(drawn.flatMap((line) => line.values).filter((value) => value != null));
  const x = (place) => PLOT.left + ((PLOT.right - PLOT.left) * (place + 0.5)) / labels.length;
  const text = (left, top, anchor, content) => tag("text", { x: left, y: top, "text-anchor": anchor }, content);
  const showsValues = drawn.length === 1 && labels.length <= MOST_LABELLED_POINTS;

  function draw({ label, colour, values }) {
    const points = [...values.entries()].filter(([, value]) => value != null);
    const mark = ([place, value]) => [
      tag("circle", { cx: x(place), cy: y(value), r: 3, fill: colour }, tag("title", {}, `${label}, ${labels[place]}: ${format(value)}`)),
      showsValues && text(x(place), y(value) - 7, "middle", format(value)),
    ];
    const path = points.map(([place, value]) => `${x(place)},${y(value)}`).join(" ");
    return [tag("polyline", { points: path, fill: "none", stroke: colour, "stroke-width": 1.5 }), points.map(mark)];
  }

  const every = Math.ceil(labels.length / MOST_TICKS);
  const last = (line) => format(line.values.findLast((value) => value != null));
  return tag("section", {}, tag("h2", {}, title),
    tag("svg", { viewBox: `0 0 ${PLOT.width} ${PLOT.height}`, role: "img", "aria-label": title },
      ticks.map((tick) => [
        tag("line", { x1: PLOT.left, x2: PLOT.right, y1: y(tick), y2: y(tick), stroke: "#e5e8ee" }),
        text(PLOT.left - 5, y(tick) + 4, "end", format(tick).replace(".0%", "%")),
      ]),
      labels.map((label, place) => place % every === 0 && text(x(place), PLOT.bottom + 16, "middle", String(label))),
      text((PLOT.left + PLOT.right) / 2, PLOT.height - 5, "middle", xTitle),
      tag("g", { transform: "rotate(-90)" }, text(-(PLOT.top + PLOT.bottom) / 2, 11, "middle", yTitle)),
      drawn.map(draw)),
    tag("ul", { class: "legend" }, drawn.map((line) => tag("li", {}, swatch(line.colour), `${line.label}, ends at ${last(line)}`))));
}
