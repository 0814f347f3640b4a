// The allow and block lists.

import { get, post } from "../shared/api.js";
import { card, el, empty, muted, painter, searchBox, toast } from "../shared/dom.js";
import { count, when } from "../shared/words.js";

export function lists() {
  const label = "A number, or a prefix such as +1900*";
  const number = el("input", { placeholder: label, "aria-label": label, maxlength: 200, required: "" });
  const search = searchBox("Search the lists", refresh);
  const list = el("div");

  async function edit(text, verdict) {
    const { entry } = await post("lists", { entry: text, verdict });
    toast(verdict === "remove" ? `${entry} is removed.` : `${entry} is on the ${verdict} list.`);
    await refresh();
  }

  async function onsubmit(event) {
    event.preventDefault();
    await edit(number.value, event.submitter.value);
    number.value = "";
  }

  const row = ({ entry, verdict, at, origin }) =>
    el("li", { class: "bar" },
      el("span", {},
        el("span", { class: `badge ${verdict === "allow" ? "rang" : "blocked"}` }, verdict === "allow" ? "Allowed" : "Blocked"),
        " ", el("strong", {}, entry), " ",
        muted(origin === "settings" ? "in the settings file" : origin ? `from node ${origin}` : when(at))),
      origin !== "settings" && el("button", { onclick: () => edit(entry, "remove") }, "Remove"));

  const show = painter(list, ({ total, entries }) => entries.length
    ? [el("ul", { class: "plain rows" }, entries.map(row)),
      total > entries.length && muted(`The newest ${entries.length} of ${count(total)}; search for others.`)]
    : empty("No entries. The learner needs none."));

  async function refresh() {
    show(await get("lists", { search: search.value, limit: 100 }));
  }

  const form = el("form", { class: "bar", onsubmit }, number, el("span", { class: "buttons" },
    el("button", { value: "allow", class: "primary" }, "Allow"), el("button", { value: "block" }, "Block")));
  return { nodes: [el("div", { class: "bar" }, el("h1", {}, "Lists"), search), card(null, form), card(null, list)], refresh };
}
