// The parts of the page above the graph.

import { badge, failure, figure, html, link } from "./dom.js";
import { count, duration, lag, percent, rate, size } from "./figures.js";

const COSTLIEST_VIEWS = 5;

const alert = (...children) => html("p", { class: "alert" }, children);

// All that needs an operator, the worst first.
export function alerts(status) {
  const broken = status.relations.filter((it) => it.error !== null);
  const stopped = status.sources.filter((it) => it.error !== null);
  return [
    ...(status.refusal === null ? [] : [alert(html("b", {}, "Writes are refused: "), status.refusal)]),
    ...stopped.map((it) => alert(html("b", {}, `Source ${it.name}: `), it.error)),
    ...broken.map((it) => alert(html("b", {}, link(it), " cannot be read: "), it.error)),
  ];
}

export function server(history) {
  const [status, commitSeconds] = [history.latest, history.commitSeconds()];
  return [
    figure("Commits/s", rate(history.rate((it) => it.commits))),
    figure("Commit time", commitSeconds === null ? "–" : duration(commitSeconds)),
    figure("Committing", count(status.commits_under_way)),
    figure("Connections", count(status.connections)),
    figure("Workers", count(status.workers)),
    figure("Memory", size(status.resident_bytes)),
    figure("On disk", size(status.store.file_bytes)),
  ];
}

// A step's time is counted only when the step ends, so a view that is far behind ranks as fully busy.
export function costliest(history) {
  const rank = ({ it, share }) => Math.max(share ?? 0, it.lag_seconds >= 1 ? 1 : 0);
  const views = history.latest.relations
    .filter((it) => it.busy_seconds > 0 || it.lag_seconds > 0)
    .map((it) => ({ it, share: history.rateOf(it, "busy_seconds") }))
    .sort((a, b) => rank(b) - rank(a) || b.it.busy_seconds - a.it.busy_seconds);
  const row = ({ it, share }) => {
    const cells = [percent(share), lag(it.lag_seconds), duration(it.busy_seconds)];
    return html("tr", {}, html("th", { scope: "row" }, link(it)), cells.map((cell) => html("td", {}, cell)));
  };
  return views.slice(0, COSTLIEST_VIEWS).map(row);
}

export function source(it, history) {
  const changes = history.rate((at) => at.sources.find(({ id }) => id === it.id)?.changes);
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

export function job(it) {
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
    html("h3", {}, it.label),
    html("small", {}, `job ${it.id}`),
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
