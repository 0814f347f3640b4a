// What the learner knows, as a picture.

import { get } from "../shared/api.js";
import { card, el, empty, fill, pairs, svg } from "../shared/dom.js";
import { pack } from "../shared/packing.js";
import { count, percent, plural } from "../shared/words.js";

const WHOLE = { x: 0, y: 0, r: 1000 };
const HELP = "Each ball holds calls that are alike, and narrower balls lie within broader ones. " +
  "Red speaks for a test and green for ringing. Click a ball to look inside.";

function asTree(found) {
  const nodes = new Map(found.map((ball) => [ball.id, { ball, size: 3 + ball.calls ** 0.8, children: [] }]));
  const root = { ...WHOLE, children: [] };
  for (const node of nodes.values()) {
    node.parent = nodes.get(node.ball.parent) ?? root;
    node.parent.children.push(node);
  }
  pack(root.children, WHOLE);
  return root;
}

function colour(suspicion) {
  const strength = Math.min(1, 2.2 * Math.abs(suspicion - 0.5));
  return `hsl(${suspicion > 0.5 ? 352 : 156} ${10 + 50 * strength}% ${84 - 34 * strength}%)`;
}

function describe(ball, fields) {
  const centre = fields.map((name, place) => [name, ball.centre[place]]).filter(([, value]) => value);
  const reach = ball.radius ? `Calls that differ from these in at most ${plural(ball.radius, "field")}` : "Calls with";
  return [
    pairs([["Calls", count(ball.calls)], ["Failed a test", count(ball.failed)], ["Suspicion, by itself", percent(ball.suspicion)]]),
    el("h3", {}, reach),
    pairs(centre),
  ];
}

function explorer({ fields, total, balls: found }) {
  const root = asTree(found);
  const panel = el("div");
  const circles = (node) => node.children.map((child) => [
    child.circle = svg("circle", {
      cx: child.x, cy: child.y, r: child.r, fill: colour(child.ball.suspicion),
      tabindex: 0, role: "button", onclick: () => look(child), onkeydown: (event) => event.key === "Enter" && look(child),
    }, svg("title", {}, `${plural(child.ball.calls, "call")}: ${child.ball.centre.filter(Boolean).slice(0, 3).join(", ")}`)),
    circles(child),
  ]);
  const picture = svg("svg", { class: "balls" }, circles(root));

  function look(node) {
    const reach = node.r * (node === root ? 0.95 : 1.3);
    picture.setAttribute("viewBox", `${node.x - reach} ${node.y - reach} ${2 * reach} ${2 * reach}`);
    picture.querySelector(".chosen")?.classList.remove("chosen");
    node.circle?.classList.add("chosen");
    fill(panel, node.ball
      ? [el("p", {}, el("button", { onclick: () => look(node.parent) }, "Zoom out")), describe(node.ball, fields)]
      : [el("h2", {}, `The ${count(found.length)} busiest of ${plural(total, "ball")}`), el("p", { class: "muted" }, HELP)]);
  }

  look(root);
  return el("div", { class: "explorer" }, picture, panel);
}

export function balls() {
  const view = el("div");
  let isDrawn = false;
  async function load() {
    const found = await get("balls");
    isDrawn = found.balls.length > 0;
    fill(view, isDrawn ? explorer(found) : empty("Nothing has been learned yet. Balls grow with the first calls."));
  }
  const heading = el("div", { class: "bar" }, el("h1", {}, "Balls"), el("button", { onclick: load }, "Refresh"));
  return { nodes: [heading, card(null, view)], refresh: () => isDrawn || load() };
}
