// Spam campaigns, and changes in the traffic.

import { get } from "../shared/api.js";
import { card, el, empty, muted, painter, pairs } from "../shared/dom.js";
import { count, fieldName, length, percent, plural, when } from "../shared/words.js";

const TELLING = ["number", "prefix", "name", "network", "user_agent", "origination", "signer", "attestation"];

function campaignCard(one) {
  const signature = TELLING.filter((key) => key in one.signature).slice(0, 4);
  return el("section", { class: "card" },
    el("div", { class: "bar" },
      el("h2", {}, el("a", { href: `#calls?campaign=${one.id}` }, plural(one.calls, "call"))),
      muted(`last at ${when(one.last_seen)}`)),
    el("p", {}, signature.map((key) => el("span", { class: "chip" }, muted(fieldName(key)), " ", one.signature[key]))),
    pairs([
      ["Failed a test", `${count(one.failed)} of ${count(one.tested)}`],
      ["Short, of those answered", percent(one.short_share)],
      ["Active for", length(one.last_seen - one.first_seen)],
      ["Numbers for each call", one.callers_per_call.toFixed(2)],
      ["Our lines for each call", one.lines_per_call.toFixed(2)],
      ["Entropy of its gaps", `${one.gap_entropy.toFixed(1)} bits`],
      ["Headers alike", percent(one.similarity)],
    ]));
}

const driftRow = (event) => el("li", {}, muted(when(event.at)), " ", event.summary);

export function campaigns() {
  const [cards, changes] = [el("div", { class: "grid" }), el("div")];
  const showCampaigns = painter(cards, (found) =>
    found.length ? found.map(campaignCard) : card(null, empty("No campaign has been seen.")));
  const showDrift = painter(changes, (events) => events.length
    ? el("ul", { class: "plain rows scrolls" }, events.map(driftRow))
    : empty("No change has been noticed."));
  let loaded = -Infinity;
  async function refresh() {
    if (performance.now() - loaded < 10_000) return;
    const [found, events] = await Promise.all([get("campaigns"), get("drift")]);
    loaded = performance.now();
    showCampaigns(found);
    showDrift(events);
  }
  return { nodes: [el("h1", {}, "Campaigns"), card("Changes in the traffic", changes), cards], refresh };
}
