// One call: as a row in a list, and with all that is known about it.

import { get, post } from "./api.js";
import { el, empty, fill, muted, pairs, toast } from "./dom.js";
import { RESULTS, fieldName, length, when } from "./words.js";

const dialog = document.querySelector("dialog");
dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());

const caller = (call) => call.caller ?? "Withheld";
const badge = (call) => el("span", { class: `badge ${call.result}` }, RESULTS[call.result]);

function ending(call) {
  if (call.answered === null) return "Not reported yet";
  if (!call.answered) return "Not answered";
  if (call.talk_seconds === null) return "Answered; its length is not known";
  return `${length(call.talk_seconds)} of talk${call.ended_by ? `, ended by the ${call.ended_by}` : ""}`;
}

function verdictButtons(call, done, undoable = false) {
  const button = (verdict, label) => {
    async function onclick() {
      const { notice } = await post("feedback", { id: call.id, verdict });
      const marked = verdict === "none" ? "has no mark" : `is marked as ${verdict}`;
      toast(`The call from ${caller(call)} ${marked}.${notice ? ` ${notice}` : ""}`);
      await done();
    }
    const pressed = verdict === "none" ? {} : { "aria-pressed": `${call.verdict === verdict}` };
    return el("button", { class: verdict, ...pressed, onclick }, label);
  };
  const undo = undoable && call.verdict ? [button("none", "Remove mark")] : [];
  return el("span", { class: "buttons" }, button("wanted", "Wanted"), button("spam", "Spam"), ...undo);
}

function listButtons(call) {
  const button = (verdict, label) => {
    async function onclick() {
      const isNumber = /^(\+\d{7,15}|[*#]*\d{1,6}#?)$/.test(call.caller);
      const { entry } = await post("lists", { entry: isNumber ? call.caller : `sip:${call.caller}`, verdict });
      toast(`${entry} is on the ${verdict} list.`);
    }
    return el("button", { onclick }, label);
  };
  return el("span", { class: "buttons" }, button("allow", "Always allow"), button("block", "Block"));
}

async function explain(id, done) {
  const { call, rewards, evidence, fields } = await get(`calls/${encodeURIComponent(id)}`);
  const witness = ({ text, weight }) =>
    el("li", {}, el("span", { class: `badge ${weight > 0 ? "stopped" : "rang"}` },
      weight > 0 ? "For a test" : "For ringing"), " ", text);
  const reward = ([action, seconds]) => [action === "allow" ? "Let it ring" : `Test: ${action.replaceAll("_", " ")}`, `${Math.round(seconds)} s`];
  const known = Object.entries(fields).filter(([, value]) => value);
  const campaign = call.campaign && el("a", { href: `#calls?campaign=${call.campaign}` }, call.campaign);
  fill(dialog, el("article", {},
    el("div", { class: "bar" },
      el("h2", {}, el("bdi", {}, caller(call)), " ", badge(call)),
      el("button", { class: "quiet", onclick: () => dialog.close() }, "Close")),
    el("p", { class: "lead" }, call.reason),
    el("div", { class: "bar" },
      verdictButtons(call, () => explain(id, done).then(done), true), call.caller && listButtons(call)),
    pairs([
      ["Name", call.name ?? "None"], ["Line called", call.callee ?? "Not known"], ["Time", when(call.at)],
      ["Outcome", ending(call)], ["Campaign", campaign ?? "None"],
    ]),
    evidence.length > 0 && [el("h3", {}, "The balls behind it"), el("ul", { class: "plain" }, evidence.map(witness))],
    "allow" in rewards && [el("h3", {}, "What each action was expected to earn"), pairs(Object.entries(rewards).map(reward))],
    el("h3", {}, "What the learner saw"), pairs(known.map(([key, value]) => [fieldName(key), value]))));
  if (!dialog.open) dialog.showModal();
}

/** `done` is called after a verdict. */
export function callList(calls, nothing, done) {
  const row = (call) =>
    el("li", { class: "call" },
      el("button", { class: "about", onclick: () => explain(call.id, done) },
        el("span", { class: "who" }, el("strong", {}, caller(call)), muted(call.name ?? "")),
        el("span", { class: "what" }, badge(call), muted(when(call.at))),
        el("span", { class: "why" }, call.reason)),
      verdictButtons(call, done));
  return calls.length ? el("ul", { class: "plain rows" }, calls.map(row)) : empty(nothing);
}
