"use strict";
// An answer's evidence as a graph. Each name is one node, in the column of its distance from where the chains start.

const MOST_NODES = 40;
const LONGEST_LABEL = 26;
const [LETTER_WIDTH, NODE_HEIGHT, ROW_HEIGHT, PADDING, ARROW] = [7.5, 24, 38, 10, 6];
const LEAST_SCALE = 0.7; // a narrower page scrolls

const shortened = (text) => (text.length > LONGEST_LABEL ? `${text.slice(0, LONGEST_LABEL - 1)}…` : text);
const labelWidth = (text) => shortened(text).length * LETTER_WIDTH + 2 * PADDING;

function graphOf(chains) {
  const [nodes, edges] = [new Map(), new Map()];
  let isCut = false;
  for (const chain of chains) {
    const names = chain.filter((_, place) => place % 2 === 0);
    if (nodes.size + names.filter((name) => !nodes.has(name)).length > MOST_NODES) {
      isCut = true;
      continue;
    }
    names.forEach((name, place) => {
      const before = nodes.get(names[place - 1]);
      if (!nodes.has(name)) nodes.set(name, { name, column: before ? before.column + 1 : 0 });
      if (!before) return;
      const step = chain[2 * place - 1];
      const [head, tail] = step.startsWith("^") ? [nodes.get(name), before] : [before, nodes.get(name)];
      const key = JSON.stringify([head.name, tail.name].sort());
      if (!edges.has(key)) edges.set(key, { head, tail, labels: new Set(), pointsAt: new Set() });
      edges.get(key).labels.add(step.replace(/^\^/, ""));
      edges.get(key).pointsAt.add(tail);
    });
  }
  return { nodes: [...nodes.values()], edges: [...edges.values()].map((edge) => ({ ...edge, label: [...edge.labels].join(", ") })), isCut };
}

function layOut({ nodes, edges }) {
  const columns = Object.values(Object.groupBy(nodes, (node) => node.column));
  const height = ROW_HEIGHT * Math.max(...columns.map((column) => column.length));
  let left = 1;
  columns.forEach((column, number) => {
    const width = Math.max(...column.map((node) => labelWidth(node.name)));
    column.forEach((node, place) => Object.assign(node, { left, width, y: (height * (place + 0.5)) / column.length }));
    const leaving = edges.filter(({ head, tail }) => Math.min(head.column, tail.column) === number);
    left += width + Math.max(1, ...leaving.map((edge) => labelWidth(edge.label) + 2 * PADDING));
  });
  return [left, height];
}

// Two nodes of one column are joined by a loop on their right.
function drawEdge({ head, tail, label, pointsAt }, crowding) {
  const [near, far] = head.column <= tail.column ? [head, tail] : [tail, head];
  const loops = near.column === far.column;
  const start = near.left + near.width;
  const end = loops ? start : far.left;
  const fansIn = crowding(far) > crowding(near);
  const bend = loops ? start + 3 * PADDING : fansIn ? end - 2 * PADDING : start + 2 * PADDING;
  const tip = (x, y, way) => `M${x - way * ARROW},${y - ARROW / 2} L${x},${y} L${x - way * ARROW},${y + ARROW / 2}`;
  const corners = loops ? `C${bend},${near.y} ${bend},${far.y}` : fansIn ? `L${bend},${near.y}` : `L${bend},${far.y}`;
  const tips = [pointsAt.has(near) && tip(start, near.y, -1), pointsAt.has(far) && tip(end, far.y, loops ? -1 : 1)];
  const x = loops ? start + labelWidth(label) / 2 + 2 * PADDING : (bend + (fansIn ? start : end)) / 2;
  const y = loops ? (near.y + far.y) / 2 : (fansIn ? near : far).y - 9;
  return tag("g", { class: "edge" }, tag("title", {}, label),
    tag("path", { d: `M${start},${near.y} ${corners} ${end},${far.y} ${tips.filter(Boolean).join(" ")}` }),
    tag("text", { x, y }, shortened(label)));
}

function showGraph(result) {
  const chosen = result.answers.filter((candidate) => candidate.in_set);
  const graph = graphOf(chosen.flatMap((each) => each.evidence.filter((chain) => chain.length > 1 && !concludes(chain, each.operator))));
  if (!graph.edges.length) return null;
  const [width, height] = layOut(graph);
  const crowding = (node) => graph.edges.filter((edge) => edge.head === node || edge.tail === node).length;
  const drawNode = ({ name, left, width, y }) => tag("g", { class: chosen.some((each) => each.answer === name) ? "chosen" : "" },
    tag("title", {}, name), tag("rect", { x: left, y: y - NODE_HEIGHT / 2, width, height: NODE_HEIGHT, rx: NODE_HEIGHT / 2 }),
    tag("text", { x: left + width / 2, y }, shortened(name)));
  const style = `width: clamp(${LEAST_SCALE * width}px, 100%, ${width}px)`;
  const drawing = tag("svg", { class: "graph", viewBox: `0 0 ${width} ${height}`, style, role: "img", "aria-label": "The facts above, as a graph" },
    graph.edges.map((edge) => drawEdge(edge, crowding)), graph.nodes.map(drawNode));
  return section("Evidence", tag("div", { class: "scrolls", tabindex: 0 }, drawing), graph.isCut && quiet(`At most ${MOST_NODES} names are drawn.`));
}
