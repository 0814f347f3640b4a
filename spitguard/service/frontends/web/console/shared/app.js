// Signing in, choosing the page, and keeping it fresh. A page is `{ nodes, refresh }`.

import { balls } from "../pages/balls.js";
import { calls } from "../pages/calls.js";
import { campaigns } from "../pages/campaigns.js";
import { lists } from "../pages/lists.js";
import { overview } from "../pages/overview.js";
import { review } from "../pages/review.js";
import { signIn } from "../pages/sign-in.js";
import { SignedOut, dropToken, get, hasToken, redeem } from "./api.js";
import { el, fill, painter, toast } from "./dom.js";

const PAGES = new Map(Object.entries({ overview, calls, review, campaigns, balls, lists }));
const REFRESH_MILLISECONDS = 2000;
const [main, nav, health, signOut] = ["main", "nav", "#health", "#sign-out"].map((it) => document.querySelector(it));
const showNotices = painter(document.getElementById("notices"), (notices) =>
  notices.map(([kind, text]) => el("p", { class: `notice ${kind}` }, text)));

let timer;
let turn = 0;

function showStatus(status) {
  const problems = [...status.problems];
  if (status.faults) problems.push(`There were ${status.faults} faults; the service's log has them.`);
  health.className = `badge ${problems.length ? "stopped" : "rang"}`;
  fill(health, problems.length ? "Needs attention" : "Working");
  showNotices([
    ...(status.simulated ? [["demo", "Demo: all of these calls are simulated. No phone line is connected."]] : []),
    ...(status.hands_off ? [["", `Every call rings, because ${status.hands_off}.`]] : []),
    ...problems.map((text) => ["bad", text]),
  ]);
}

function showTrouble(error) {
  if (error instanceof SignedOut) {
    dropToken();
    route("That token is not this service's.");
    return;
  }
  health.className = "badge stopped";
  fill(health, "Not answering");
  showNotices([["bad", error instanceof TypeError ? "The service does not answer. Trying again." : error.message]]);
}

async function keepFresh(name, query, mine, page) {
  try {
    if (!(page && document.hidden)) {
      const status = await get("status");
      if (mine !== turn) return;
      showStatus(status);
      if (!page) fill(main, (page = PAGES.get(name)(query, status)).nodes);
      await page.refresh(status);
    }
  } catch (error) {
    if (mine === turn) showTrouble(error);
  }
  if (mine === turn) timer = setTimeout(keepFresh, REFRESH_MILLISECONDS, name, query, mine, page);
}

async function route(problem) {
  const mine = ++turn;
  clearTimeout(timer);
  document.querySelector("dialog").close();
  const [, code] = location.hash.split("#sign-in=");
  if (code) {
    history.replaceState(null, "", location.pathname);
    await redeem(code).catch((error) => (problem = `Not signed in: ${error.message}.`));
  }
  for (const part of [nav, health, signOut]) part.hidden = !hasToken();
  if (!hasToken()) {
    showNotices([]);
    fill(main, signIn(problem, () => route()));
    return;
  }
  const [given, query] = location.hash.slice(1).split("?");
  const name = PAGES.has(given) ? given : "overview";
  for (const link of nav.children) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  await keepFresh(name, new URLSearchParams(query), mine);
}

signOut.addEventListener("click", () => {
  dropToken();
  route();
});
addEventListener("hashchange", () => route());
addEventListener("unhandledrejection", (event) => toast(event.reason.message));
route();
