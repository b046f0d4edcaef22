// Asks for the status every second and shows it. Names and SQL only ever become text nodes.

const POLL_MS = 1000;
// A slow answer is followed by a pause this many times as long, so that watching never loads the server.
const REST_FACTOR = 10;
const TIMEOUT_MS = 10000;

const byId = (id) => document.getElementById(id);
const chosenId = () => Number(location.hash.slice(1)) || null;

// Building and updating elements

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat().filter((child) => child !== null && child !== false));
  return element;
}

const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes) => fill(document.createElementNS(byId("edges").namespaceURI, tag), attributes, []);

// Changes only what differs, so that focus, selection and a click under way survive.
function patch(parent, wanted) {
  wanted.forEach((next, index) => {
    const old = parent.childNodes[index];
    if (!old) return parent.append(next);
    if (old.nodeName !== next.nodeName) return old.replaceWith(next);
    if (old.nodeType === Node.TEXT_NODE) {
      if (old.data !== next.data) old.data = next.data;
      return;
    }
    for (const name of old.getAttributeNames()) if (!next.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of next.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    patch(old, [...next.childNodes]);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

// Figures

const count = (number) => Math.round(number).toLocaleString("en-US");
const rate = (number) => (number === null ? "–" : number > 0 && number < 10 ? number.toFixed(1) : count(number));

function size(bytes) {
  const units = ["B", "kB", "MB", "GB", "TB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  const number = bytes / 1024 ** power;
  return `${number.toFixed(power > 0 && number < 10 ? 1 : 0)} ${units[power]}`;
}

function duration(seconds) {
  if (seconds < 1) return `${(seconds * 1000).toFixed(seconds < 0.01 ? 2 : 0)} ms`;
  if (seconds < 90) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  return `${(seconds / 3600).toFixed(1)} h`;
}

// How fast a counter has grown since the earlier status. Null if it is new or has started again.
function growth(status, earlier, counter) {
  const before = earlier && counter(earlier);
  if (before === null || before === undefined) return null;
  const [gain, seconds] = [counter(status) - before, status.uptime_seconds - earlier.uptime_seconds];
  return gain >= 0 && seconds > 0 ? gain / seconds : null;
}

const figure = (name, value) => html("div", {}, html("dt", {}, name), html("dd", {}, value));
const badge = (state) => html("span", { class: `badge ${state}` }, state);
const failure = (message) => message !== null && html("p", { class: "failure" }, message);

// The parts of the page

function server(status, earlier) {
  const commits = growth(status, earlier, (it) => it.commits);
  const waiting = growth(status, earlier, (it) => it.commit_seconds);
  return [
    figure("Commits/s", rate(commits)),
    figure("Commit time", commits ? duration(waiting / commits) : "–"),
    figure("Connections", count(status.connections)),
    figure("Workers", count(status.workers)),
    figure("Memory", size(status.resident_bytes)),
    figure("On disk", size(status.store.file_bytes)),
  ];
}

function source(it, status, earlier) {
  const changes = growth(status, earlier, (at) => at.sources.find(({ id }) => id === it.id)?.changes);
  const stopped = it.stopped_tables > 0 ? `, ${count(it.stopped_tables)} stopped` : "";
  return html(
    "article",
    { class: "source" },
    html("h3", {}, it.name),
    badge(it.state),
    html(
      "dl",
      {},
      figure("Lag", it.lag_seconds === null ? "–" : duration(it.lag_seconds)),
      figure("Changes/s", rate(changes)),
      figure("Retained WAL", it.retained_wal_bytes === null ? "–" : size(it.retained_wal_bytes)),
      figure("Tables", count(it.tables) + stopped),
      figure("Position", it.position ?? "–"),
    ),
    failure(it.error),
    it.hint !== null && html("p", { class: "remedy" }, it.hint),
    it.warning !== null && html("p", { class: "warning" }, it.warning),
  );
}

function job(it) {
  const isFinished = it.state === "finished";
  const share = isFinished ? 1 : it.rows_done / Math.max(it.rows_total, 1);
  const facts = [
    isFinished ? `${count(it.rows_done)} rows read` : `${count(it.rows_done)} of ${count(it.rows_total)} rows`,
    it.rows_per_second !== null && `${count(it.rows_per_second)} rows/s`,
    it.eta_seconds !== null && `${duration(Math.max(it.eta_seconds, 1))} left`,
  ];
  return html(
    "article",
    { class: it.has_ended ? "job ended" : "job" },
    html("h3", {}, it.name),
    badge(it.state),
    html("span", { class: "facts" }, facts.filter(Boolean).join(" · ")),
    !it.has_ended && [
      html("progress", { value: share, "aria-label": "Backfill" }),
      html("b", {}, `${(Math.floor(share * 1000) / 10).toFixed(1)}%`),
      html("code", { title: it.statement }, it.statement),
    ],
    failure(it.error),
  );
}

function card(it, status, earlier) {
  const footprint = status.footprints[it.id];
  const changes = growth(status, earlier, (at) => at.known.get(it.id)?.changes);
  const inputs = it.inputs.map((id) => status.known.get(id)?.label).filter(Boolean);
  return html(
    "a",
    { class: "card", href: `#${it.id}`, "data-key": it.id, "data-kind": it.kind, "aria-current": it.id === chosenId() },
    html("span", { class: "kind" }, it.kind, it.is_creating && badge("creating"), it.error !== null && badge("error")),
    html("h3", {}, it.label),
    inputs.length > 0 && html("p", { class: "inputs" }, `from ${inputs.join(", ")}`),
    html(
      "dl",
      { class: "figures" },
      figure("Rows", count(it.rows)),
      figure("Size", footprint ? size(footprint.row_bytes + footprint.state_bytes) : "–"),
      figure("Changes/s", rate(changes)),
    ),
    failure(it.error),
  );
}

// A relation lies one layer beyond its furthest input, and near its inputs within the layer. An edge gets a lane
// in each layer that it crosses, because one that ran behind a card would seem to end there.
function layout(relations) {
  const [nodes, layers] = [new Map(), []];
  const add = (node) => {
    nodes.set(node.key, node);
    (layers[node.depth] ??= []).push(node);
    return node;
  };
  const reach = (source, depth) => {
    if (source.depth === depth) return source;
    const key = `${source.key}:${depth}`;
    return nodes.get(key) ?? add({ key, depth, from: [reach(source, depth - 1)] });
  };
  for (const relation of relations) {
    const inputs = relation.inputs.map((id) => nodes.get(String(id))).filter(Boolean);
    const depth = Math.max(-1, ...inputs.map((input) => input.depth)) + 1;
    const from = inputs.map((input) => reach(input, depth - 1));
    add({ key: String(relation.id), relation, depth, from });
  }
  const pull = (node) => node.from.reduce((sum, input) => sum + input.place, 0) / (node.from.length || 1);
  for (const layer of layers) layer.sort((a, b) => pull(a) - pull(b)).forEach((node, place) => (node.place = place));
  return layers;
}

function edges(layers) {
  const boxes = new Map([...byId("layers").querySelectorAll("[data-key]")].map((it) => [it.dataset.key, it]));
  const edge = (from, to) => {
    const [a, b] = [boxes.get(from.key), boxes.get(to.key)];
    const [x1, y1] = [a.offsetLeft + a.offsetWidth, a.offsetTop + a.offsetHeight / 2];
    const [x2, y2] = [b.offsetLeft, b.offsetTop + b.offsetHeight / 2];
    const middle = (x1 + x2) / 2;
    const end = to.relation ? `H${x2} m-6,-4 l6,4 l-6,4` : `H${x2 + b.offsetWidth}`;
    return svg("path", { d: `M${x1},${y1} C${middle},${y1} ${middle},${y2} ${x2 - 8},${y2} ${end}` });
  };
  return layers.flat().flatMap((to) => to.from.map((from) => edge(from, to)));
}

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

function detail(status) {
  const chosen = status.known.get(status.chosen);
  if (!chosen || !status.detail) return [];
  const { definition, fragments, actors } = status.detail;
  return [
    html("h2", {}, chosen.label, html("a", { href: "#" }, "Close")),
    html("pre", { class: "definition" }, definition),
    ...fragments.map((it, number) => fragment(it, number, actors)),
  ];
}

const orElse = (nodes, hint) => (nodes.length > 0 ? nodes : [html("p", { class: "hint" }, hint)]);

function show(status, earlier) {
  const box = ({ key, relation }) =>
    relation ? card(relation, status, earlier) : html("div", { class: "lane", "data-key": key });
  const layer = (nodes) => html("div", { class: "layer" }, nodes.map(box));
  patch(byId("server"), server(status, earlier));
  patch(byId("sources"), status.sources.map((it) => source(it, status, earlier)));
  byId("sources").parentElement.hidden = status.sources.length === 0;
  patch(byId("jobs"), orElse(status.jobs.map(job), "None yet. CREATE MATERIALIZED VIEW starts one."));
  patch(byId("layers"), orElse(status.layers.map(layer), "None yet."));
  patch(byId("edges"), edges(status.layers));
  patch(byId("detail"), detail(status));
}

// Polling

let [latest, timer, round] = [null, null, 0];

function report(text, isLost) {
  patch(byId("link"), [document.createTextNode(text)]);
  document.body.classList.toggle("lost", isLost);
}

async function fetchStatus(chosen) {
  // A browser refuses to fetch relative to an address that holds a login.
  const url = new URL(chosen ? `status.json?id=${chosen}` : "status.json", location.origin + location.pathname);
  const response = await fetch(url, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (!response.ok) throw new Error((await response.text()).trim());
  const status = await response.json();
  const known = new Map(status.relations.map((it) => [it.id, it]));
  return { ...status, chosen, known, layers: layout(status.relations) };
}

async function poll() {
  const [own, started] = [++round, performance.now()];
  clearTimeout(timer);
  try {
    const status = document.hidden && latest ? null : await fetchStatus(chosenId());
    if (status && own === round) {
      show(status, latest);
      if (latest && status.chosen !== latest.chosen) byId("detail").firstChild?.scrollIntoView({ block: "center" });
      report(`Live · version ${status.version} · up ${duration(Math.max(status.uptime_seconds, 1))}`, false);
      latest = status;
    }
  } catch (error) {
    report(`Not up to date, trying again. ${error.message}`, true);
  }
  const rest = Math.min((performance.now() - started) * REST_FACTOR, TIMEOUT_MS);
  if (own === round) timer = setTimeout(poll, Math.max(rest, POLL_MS));
}

addEventListener("hashchange", poll);
addEventListener("resize", () => latest && patch(byId("edges"), edges(latest.layers)));
poll();
