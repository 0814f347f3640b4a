// Building the page. Strings only ever become text nodes, so nothing that a caller wrote is markup.

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (typeof value === "function") node.addEventListener(name.slice("on".length), value);
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  return fill(node, ...children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child !== false && child != null));
  return node;
}

export const el = (tag, attributes, ...children) => build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const card = (title, ...children) => el("section", { class: "card" }, title && el("h2", {}, title), children);

export const empty = (text) => el("p", { class: "empty" }, text);

export const muted = (text) => el("span", { class: "muted" }, text);

export const pairs = (rows) =>
  el("dl", { class: "pairs" }, rows.map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]));

export const choice = (label, options, onchange) =>
  el("select", { "aria-label": label, onchange },
    Object.entries(options).map(([value, text]) => el("option", { value }, text)));

/** A box that calls `onsearch` once the typing pauses. */
export function searchBox(label, onsearch) {
  let timer;
  const oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(onsearch, 200);
  };
  return el("input", { type: "search", placeholder: label, "aria-label": label, maxlength: 200, oninput });
}

/** Redraws `node` only when its data has changed, so that focus and selected text stay put. */
export function painter(node, draw) {
  let shown;
  return (data) => {
    const text = JSON.stringify(data);
    if (text !== shown) fill(node, draw(data));
    shown = text;
  };
}

const toastNode = document.getElementById("toast");
let toastTimer;

export function toast(text) {
  const node = fill(toastNode, text);
  (document.querySelector("dialog[open]") ?? document.body).append(node);
  node.hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (node.hidden = true), Math.max(5000, 70 * text.length));
}
