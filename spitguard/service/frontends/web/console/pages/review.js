// Stopped callers who may be wanted.

import { get } from "../shared/api.js";
import { callList } from "../shared/call.js";
import { card, el, painter } from "../shared/dom.js";

export function review() {
  const list = el("div");
  const show = painter(list, (calls) => callList(calls, "Nothing to review.", load));
  async function load() {
    show(await get("review", { limit: 25 }));
  }
  const help = "These callers failed a test, and the learner was least sure about them. " +
    "Mark one as wanted, and their next call rings.";
  return {
    nodes: [el("div", {}, el("h1", {}, "Review"), el("p", { class: "muted" }, help)), card(null, list)],
    refresh: () => list.querySelector("li:hover") || load(),
  };
}
