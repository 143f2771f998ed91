"use strict";
const SVG_TAGS = new Set(["svg", "g", "line", "polyline", "circle", "text", "rect", "path", "title"]);

// Children are appended as nodes or as text, never parsed, so users' names cannot become markup.
function tag(name, attributes, ...children) {
  const node = SVG_TAGS.has(name) ? document.createElementNS("http://www.w3.org/2000/svg", name) : document.createElement(name);
  for (const [key, value] of Object.entries(attributes)) {
    if (key === "style") node.style.cssText = value;
    else if (typeof value === "function") node[key] = value;
    else node.setAttribute(key, value);
  }
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

const percent = (share) => (share == null ? "–" : `${(100 * share).toFixed(1)}%`);
const whole = (number) => number.toLocaleString("en");
const counted = (number, noun, plural = `${noun}s`) => `${whole(number)} ${number === 1 ? noun : plural}`;
const distinct = (values) => [...new Set(values)];
const quiet = (...parts) => tag("p", { class: "quiet" }, parts.flat().filter(Boolean).join(" · "));
const badge = (kind, text) => tag("span", { class: `badge ${kind}` }, text);
const folded = (summary, ...children) => tag("details", {}, tag("summary", {}, summary), children);
