// At a glance: is it working, and what did it stop?

import { get } from "../shared/api.js";
import { bars } from "../shared/bars.js";
import { callList } from "../shared/call.js";
import { card, choice, el, empty, muted, painter } from "../shared/dom.js";
import { RESULTS, count, percent, plural, when } from "../shared/words.js";

const SPANS = { live: "Live", hour: "Last hour", day: "Last day", week: "Last week", month: "Last 30 days" };
const LIVE_BARS = 40;

const sum = (periods, result) => periods.reduce((total, period) => total + (period.calls[result] ?? 0), 0);

function tiles(periods) {
  const all = Object.keys(RESULTS).reduce((total, result) => total + sum(periods, result), 0);
  return Object.entries(RESULTS).map(([result, label]) =>
    el("a", { class: `card tile ${result}`, href: `#calls?result=${result}` },
      el("span", { class: "key" }, label),
      el("strong", {}, count(sum(periods, result))),
      muted(all ? `${percent(sum(periods, result) / all)} of calls` : "no calls")));
}

/** Turns each new reading of the last hour into one more bar, of what has been added since the one before. */
function liveBars() {
  const periods = Array.from({ length: LIVE_BARS }, () => ({ start: Date.now() / 1000, calls: {} }));
  let before;
  return (hour) => {
    const overlap = (before ?? hour).filter((period) => period.start >= hour[0].start);
    const ended = Object.keys(RESULTS).filter((result) => result !== "testing");
    const calls = Object.fromEntries(ended.map((result) => [result, sum(hour, result) - sum(overlap, result)]));
    before = hour;
    periods.push({ start: Date.now() / 1000, calls });
    periods.shift();
    return periods;
  };
}

export function overview(_, status) {
  const span = choice("Period", SPANS, () => refresh());
  span.value = status.simulated ? "live" : "day";
  const [figures, plot, stopped, now] = ["tiles", "", "", "muted"].map((name) => el("div", { class: name }));
  const live = liveBars();
  const showFigures = painter(figures, tiles);
  const showPlot = painter(plot, (periods) => (periods ? bars(periods) : empty("No calls in this period yet.")));
  const showStopped = painter(stopped, (calls) => callList(calls, "No caller has been stopped.", refresh));

  async function refresh(fresh = status) {
    status = fresh;
    const isLive = span.value === "live";
    const [periods, calls] = await Promise.all([
      get("counts", { span: isLive ? "hour" : span.value }),
      get("calls", { result: "stopped", limit: 5 }),
    ]);
    const anyCalls = periods.some((period) => Object.keys(period.calls).length);
    now.textContent = `Up since ${when(status.started)} · ${plural(status.tests, "test")} in progress · ` +
      `${plural(status.balls, "ball")} learned${isLive ? " · totals of the last hour" : ""}`;
    showFigures(periods);
    showPlot(anyCalls && (isLive ? live(periods) : periods));
    if (!stopped.matches(":hover")) showStopped(calls);
  }

  const heading = el("div", { class: "bar" }, el("div", {}, el("h1", {}, "Overview"), now), span);
  return { nodes: [heading, figures, card("Calls", plot), card("Stopped lately", stopped)], refresh };
}
