// The graph of tables and views: a card for each, in layers, and the edges between them.

import { badge, byId, failure, figure, html, orElse, patch, svg } from "./dom.js";
import { count, lag, percent, rate, size } from "./figures.js";

// With more edges than this, the graph shows either no edges, or only the chosen relation and its neighbours.
const MAX_EDGES = 30;

const isNear = (it, chosen) => it === chosen || it.inputs.includes(chosen.id) || it.readers.includes(chosen.id);

export function relationFigures(it, history) {
  if (it.kind === "view") return false;
  const footprint = history.latest.footprints[it.id];
  return html(
    "dl",
    { class: "figures" },
    figure("Rows", count(it.rows)),
    figure("Size", footprint ? size(footprint.row_bytes + footprint.state_bytes) : "–"),
    figure("Changes/s", rate(history.rateOf(it, "changes"))),
    it.lag_seconds !== null && [
      figure("Lag", lag(it.lag_seconds)),
      figure("Busy", percent(history.rateOf(it, "busy_seconds"))),
    ],
  );
}

function card(it, history, chosen) {
  const inputs = it.inputs.map((id) => history.latest.known.get(id).label);
  const isUnrelated = chosen && !isNear(it, chosen);
  return html(
    "a",
    {
      class: isUnrelated ? "card unrelated" : "card",
      href: `#${it.id}`,
      "data-key": it.id,
      "data-kind": it.kind,
      "aria-current": it === chosen,
    },
    html("span", { class: "kind" }, it.kind, it.is_creating && badge("creating"), it.error !== null && badge("error")),
    html("h3", {}, it.label),
    inputs.length > 0 && html("p", { class: "inputs" }, `from ${inputs.join(", ")}`),
    relationFigures(it, history),
    failure(it.error),
  );
}

// A relation lies one layer beyond its furthest input, and near its inputs within the layer. An edge gets a lane
// in each layer that it crosses, because one that ran behind a card would seem to end there.
function layout(relations, isDrawn) {
  const [shown, nodes, layers, edges] = [new Map(relations.map((it) => [it.id, it])), new Map(), [], []];
  const add = (node) => {
    nodes.set(node.key, node);
    (layers[node.depth] ??= []).push(node);
    return node;
  };
  const reach = (source, depth) => {
    const key = `${source.key}:${depth}`;
    if (source.depth === depth) return [source];
    const path = reach(source, depth - 1);
    return [...path, nodes.get(key) ?? add({ key, depth, from: [path.at(-1)] })];
  };
  const place = (relation) => {
    const key = String(relation.id);
    if (nodes.has(key)) return nodes.get(key);
    const inputs = relation.inputs.filter((id) => shown.has(id)).map((id) => place(shown.get(id)));
    const node = add({ key, relation, depth: Math.max(-1, ...inputs.map((it) => it.depth)) + 1, from: inputs });
    for (const input of inputs.filter((it) => isDrawn(it.relation, relation))) {
      edges.push([...reach(input, node.depth - 1), node]);
    }
    return node;
  };
  relations.forEach(place);
  const pull = (node) => node.from.reduce((sum, input) => sum + input.place, 0) / (node.from.length || 1);
  for (const layer of layers) {
    layer.sort((a, b) => pull(a) - pull(b)).forEach((node, index) => (node.place = index / layer.length));
  }
  return { layers, edges };
}

function path(nodes, boxes, chosen) {
  const middle = (box) => box.offsetTop + box.offsetHeight / 2;
  const [first, ...rest] = nodes.map((node) => boxes.get(node.key));
  let [x, y] = [first.offsetLeft + first.offsetWidth, middle(first)];
  let d = `M${x},${y}`;
  for (const box of rest) {
    const bend = (x + box.offsetLeft) / 2;
    d += ` C${bend},${y} ${bend},${middle(box)} ${box.offsetLeft - 8},${middle(box)}`;
    [x, y] = [box.offsetLeft + (box === rest.at(-1) ? 0 : box.offsetWidth), middle(box)];
    d += ` H${x}`;
  }
  const isChosen = [nodes[0], nodes.at(-1)].some((node) => node.relation === chosen);
  return svg("path", { class: isChosen ? "chosen" : "other", d: `${d} m-6,-4 l6,4 l-6,4` });
}

export function showGraph(history, chosen) {
  const { known } = history.latest;
  const wanted = byId("filter").value.trim().toLowerCase();
  const all = [...known.values()];
  const matching = all.filter((it) => it.label.toLowerCase().includes(wanted));
  const edgeCount = matching.flatMap((it) => it.inputs).filter((id) => matching.includes(known.get(id))).length;
  const isCrowded = edgeCount > MAX_EDGES;
  // In a crowded graph, the neighbours of a relation would be screens apart.
  const shown = isCrowded && chosen ? matching.filter((it) => isNear(it, chosen)) : matching;
  const { layers, edges } = layout(shown, (from, to) => !isCrowded || from === chosen || to === chosen);

  const box = ({ key, relation }) =>
    relation ? card(relation, history, chosen) : html("div", { class: "lane", "data-key": key });
  const columns = layers.map((nodes) => html("div", { class: "layer" }, nodes.map(box)));
  byId("graph").classList.toggle("packed", isCrowded && !chosen);
  patch(byId("layers"), orElse(columns, all.length > 0 ? "No name has that text." : "None yet."));
  const boxes = new Map([...byId("layers").querySelectorAll("[data-key]")].map((it) => [it.dataset.key, it]));
  patch(byId("edges"), edges.map((nodes) => path(nodes, boxes, chosen)));

  const notes = [
    shown.length < all.length && `${count(shown.length)} of ${count(all.length)} shown.`,
    isCrowded && (chosen ? "Close the detail to see the rest." : "Choose one to see its edges."),
  ];
  byId("shown").textContent = notes.filter(Boolean).join(" ");
}
