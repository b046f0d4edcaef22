// Asks for the status every second and shows it.

import { detail } from "./detail.js";
import { byId, html, orElse, patch } from "./dom.js";
import { duration } from "./figures.js";
import { showGraph } from "./graph.js";
import { History } from "./history.js";
import { alerts, costliest, job, server, source } from "./parts.js";

const POLL_MS = 1000;
// A slow answer is followed by a pause this many times as long, so that watching never loads the server.
const REST_FACTOR = 10;
const TIMEOUT_MS = 10000;
// What a plain view lacks of a stored relation's fields.
const PLAIN_VIEW = { kind: "view", is_creating: false, lag_seconds: null, error: null };

const history = new History();
let [timer, round, updatedAt] = [null, 0, null];

const chosenId = () => Number(location.hash.slice(1)) || null;

function showSection(id, nodes) {
  patch(byId(id), nodes);
  byId(id).closest("section").hidden = nodes.length === 0;
}

function show() {
  const status = history.latest;
  if (!status) return;
  const chosen = status.known.get(chosenId());
  document.body.classList.toggle("detailed", Boolean(chosen));
  patch(byId("alerts"), alerts(status));
  patch(byId("server"), server(history));
  showSection("costliest", costliest(history));
  showSection("sources", status.sources.map((it) => source(it, history)));
  patch(byId("jobs"), orElse(status.jobs.map(job), "None yet. CREATE MATERIALIZED VIEW starts one."));
  patch(byId("detail"), chosen ? detail(chosen, history) : []);
  showGraph(history, chosen);
}

// `problem` is null while the server answers.
function report(problem) {
  const time = updatedAt?.toLocaleTimeString();
  const { version, uptime_seconds: uptime } = history.latest ?? {};
  const state = problem ? "Not up to date" : `Live · version ${version} · up ${duration(Math.max(uptime, 1))}`;
  byId("link").textContent = time ? `${state} · updated at ${time}` : state;
  const since = time ? ` The last update was at ${time}.` : "";
  const alert = html("p", { class: "alert" }, html("b", {}, "No contact with the server."), `${since} ${problem}`);
  patch(byId("contact"), problem ? [alert] : []);
  document.body.classList.toggle("lost", Boolean(problem));
}

// Gives every relation by its id, with the inputs and the readers that are on the page.
function index({ relations, plain_views: plainViews }) {
  const all = [...relations, ...plainViews.map((it) => ({ ...PLAIN_VIEW, ...it }))].sort((a, b) => a.id - b.id);
  const known = new Map(all.map((it) => [it.id, Object.assign(it, { readers: [] })]));
  for (const it of all) {
    it.inputs = it.inputs.filter((id) => known.has(id));
    it.inputs.forEach((id) => known.get(id).readers.push(it.id));
  }
  return known;
}

async function fetchStatus(chosenId) {
  // A browser refuses to fetch relative to an address that holds a login.
  const url = new URL(chosenId ? `status.json?id=${chosenId}` : "status.json", location.origin + location.pathname);
  const response = await fetch(url, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (!response.ok) throw new Error((await response.text()).trim());
  const status = await response.json();
  return { ...status, chosenId, known: index(status) };
}

async function poll() {
  const [own, started] = [++round, performance.now()];
  clearTimeout(timer);
  try {
    const status = document.hidden && history.latest ? null : await fetchStatus(chosenId());
    if (status && own === round) {
      history.add(status);
      updatedAt = new Date();
      show();
      report(null);
    }
  } catch (error) {
    if (own === round) report(error.message || "It gave no reason.");
  }
  const rest = Math.min((performance.now() - started) * REST_FACTOR, TIMEOUT_MS);
  if (own === round) timer = setTimeout(poll, Math.max(rest, POLL_MS));
}

function choose() {
  show();
  byId("detail").scrollTo(0, 0);
  document.querySelector('.card[aria-current="true"]')?.scrollIntoView({ block: "nearest", inline: "nearest" });
  poll();
}

addEventListener("hashchange", choose);
addEventListener("resize", show);
addEventListener("keydown", (event) => event.key === "Escape" && chosenId() && (location.hash = "close"));
byId("filter").addEventListener("input", show);
poll();
