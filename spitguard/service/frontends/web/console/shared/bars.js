// Calls over time, as stacked bars.

import { el, svg } from "./dom.js";
import { RESULTS, count, when } from "./words.js";

export function bars(periods) {
  const total = (period) => Object.values(period.calls).reduce((a, b) => a + b, 0);
  const most = Math.max(1, ...periods.map(total));
  const bar = (period, place) => {
    let top = most;
    return Object.entries(RESULTS).map(([result, label]) => {
      const height = period.calls[result] ?? 0;
      top -= height;
      return height > 0 && svg("rect", { class: result, x: place + 0.1, y: top, width: 0.8, height },
        svg("title", {}, `${when(period.start)}: ${label}, ${count(height)}`));
    });
  };
  const frame = { viewBox: `0 0 ${periods.length} ${most}`, preserveAspectRatio: "none" };
  return el("figure", { class: "bars" },
    el("span", { class: "muted" }, count(most)),
    svg("svg", { ...frame, role: "img", "aria-label": "Calls over time, by result" }, periods.map(bar)),
    el("figcaption", { class: "bar muted" }, el("span", {}, when(periods[0].start)), el("span", {}, "now")));
}
