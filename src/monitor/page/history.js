// The latest statuses, from which the rates of counters are taken. A rate over one poll would be 0 for anything
// that takes longer than the poll.

const RATE_SECONDS = 10;
const KEPT_SECONDS = 60;

export class History {
  #statuses = [];

  get latest() {
    return this.#statuses.at(-1) ?? null;
  }

  add(status) {
    const now = status.uptime_seconds;
    if (this.latest?.uptime_seconds >= now) this.#statuses = [];
    this.#statuses.push(status);
    while (this.#statuses[1]?.uptime_seconds < now - KEPT_SECONDS) this.#statuses.shift();
  }

  // How much a counter grows in a second, or null if it is new. One that has lately stood still is averaged over its
  // last step, so that a rare event never reads as none.
  rate(counter) {
    let [gain, seconds] = [0, 0];
    for (let at = this.#statuses.length - 1; at > 0 && (seconds < RATE_SECONDS || gain === 0); at--) {
      const [earlier, later] = [this.#statuses[at - 1], this.#statuses[at]];
      const step = counter(later) - counter(earlier);
      if (Number.isNaN(step)) break;
      // A counter falls when it starts again.
      const grown = step < 0 ? counter(later) : step;
      const isBeyondWindow = seconds >= RATE_SECONDS;
      gain += isBeyondWindow ? Math.min(grown, 1) : grown;
      seconds += later.uptime_seconds - earlier.uptime_seconds;
    }
    return seconds > 0 ? gain / seconds : null;
  }

  rateOf(relation, field) {
    return this.rate((status) => status.known.get(relation.id)?.[field]);
  }

  // The mean time of the commits in the latest polls that had any.
  commitSeconds() {
    const last = this.latest;
    const isOldEnough = (it) => it.commits < last.commits && it.uptime_seconds <= last.uptime_seconds - RATE_SECONDS;
    const first = this.#statuses.findLast(isOldEnough) ?? this.#statuses[0];
    const commits = last.commits - first.commits;
    return commits > 0 ? (last.commit_seconds - first.commit_seconds) / commits : null;
  }
}
