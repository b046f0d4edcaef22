// The panel for the chosen relation.

import { failure, figure, html, link } from "./dom.js";
import { count, duration, size } from "./figures.js";
import { relationFigures } from "./graph.js";

function workers(actors) {
  const actor = (it) =>
    html(
      "span",
      { class: it.backfill_done === false ? "actor scanning" : "actor" },
      `actor ${it.id} · ${it.vnodes} ${it.vnodes === 1 ? "vnode" : "vnodes"}`,
      it.backfill_done === false && " · scanning",
    );
  const numbers = [...new Set(actors.map((it) => it.worker))].sort((a, b) => a - b);
  const worker = (number) => figure(`Worker ${number}`, actors.filter((it) => it.worker === number).map(actor));
  return html("dl", { class: "workers" }, numbers.map(worker));
}

function fragment(it, number, actors) {
  const state = it.state.reduce((sum, [, bytes]) => sum + bytes, 0);
  return html(
    "article",
    { class: "fragment" },
    html(
      "div",
      {},
      html("h3", {}, `Fragment ${number} `, html("small", {}, it.distribution)),
      html("pre", {}, [it.head, ...it.steps, ...it.outputs].join("\n")),
    ),
    html(
      "dl",
      { class: "figures" },
      figure("Rows out", count(it.sent)),
      figure("Time", duration(it.busy_seconds)),
      figure("State", size(state)),
    ),
    workers(actors.filter((actor) => actor.fragment === it.id)),
  );
}

function neighbours(title, name, relations) {
  const item = (it) => html("li", {}, link(it), " ", html("small", {}, it.kind));
  const list = relations.length > 0 ? html("ul", {}, relations.map(item)) : html("p", { class: "hint" }, "Nothing");
  return html("div", { class: name }, html("h3", {}, title), list);
}

export function detail(chosen, history) {
  const { known, detail: described, chosenId } = history.latest;
  const { definition, fragments, actors } = (chosenId === chosen.id && described) || { fragments: [] };
  const relations = (ids) => ids.map((id) => known.get(id));
  return [
    html("h2", {}, chosen.label, html("a", { href: "#close" }, "Close")),
    html("p", { class: "kind" }, `${chosen.kind} ${chosen.id}`),
    failure(chosen.error),
    relationFigures(chosen, history),
    html(
      "div",
      { class: "neighbours" },
      neighbours("Reads", "reads", relations(chosen.inputs)),
      neighbours("Read by", "read-by", relations(chosen.readers)),
    ),
    definition && html("pre", { class: "definition" }, definition),
    ...fragments.map((it, number) => fragment(it, number, actors)),
  ].filter(Boolean);
}
