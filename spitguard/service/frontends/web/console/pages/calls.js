// The call log.

import { get } from "../shared/api.js";
import { callList } from "../shared/call.js";
import { card, choice, el, painter, searchBox } from "../shared/dom.js";
import { RESULTS } from "../shared/words.js";

const PAGE = 50;

export function calls(query) {
  const campaign = query.get("campaign") ?? "";
  const search = searchBox("Search by number or name", () => turnTo([]));
  const result = choice("Result", { "": "Every result", ...RESULTS }, () => turnTo([]));
  result.value = query.get("result") ?? "";
  let [cursors, shown, asked] = [[], [], 0];
  const list = el("div");
  const newer = el("button", { onclick: () => turnTo(cursors.slice(0, -1)) }, "Newer");
  const older = el("button", { onclick: () => turnTo([...cursors, shown.at(-1).n]) }, "Older");
  const show = painter(list, ([found, filtered]) =>
    callList(found, filtered ? "No call matches." : "No calls yet. Each shows here as it arrives.", load));

  async function load() {
    const mine = ++asked;
    const filter = { search: search.value.trim(), result: result.value, campaign };
    const found = await get("calls", { ...filter, before: cursors.at(-1) ?? "", limit: PAGE + 1 });
    if (mine !== asked) return;
    shown = found.slice(0, PAGE);
    [newer.disabled, older.disabled] = [!cursors.length, found.length <= PAGE];
    show([shown, Object.values(filter).some(Boolean)]);
  }

  function turnTo(pages) {
    cursors = pages;
    return load();
  }

  const nodes = [
    el("div", { class: "bar" }, el("h1", {}, campaign ? `Calls of campaign ${campaign}` : "Calls"),
      el("span", { class: "buttons" }, search, result)),
    card(null, list, el("div", { class: "bar" }, newer, older)),
  ];
  // Rows hold still under the pointer, so that a click never lands on another call.
  return { nodes, refresh: () => (shown.length && list.matches(":hover")) || load() };
}
