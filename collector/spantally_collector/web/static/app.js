// Picks the view that the URL names, and keeps it fresh.
import { card, h } from "./dom.js";
import { budgets, status, welcome } from "./health.js";
import { run } from "./run.js";
import { spend } from "./spend.js";
import { api, link, state } from "./state.js";

const REFRESH_MS = 10_000;
const VIEWS = { spend: (about) => (about.has_data ? spend(about) : welcome(about)), budgets, status };
const main = document.querySelector("main");
let latest = 0;

async function draw() {
  const turn = ++latest, view = Object.hasOwn(VIEWS, state().get("view")) ? state().get("view") : "spend";
  const tab = (name) => link({ view: name, run: "" }, { "aria-current": name === view && "page" }, name[0].toUpperCase() + name.slice(1));
  document.querySelector("nav").replaceChildren(...Object.keys(VIEWS).map(tab));
  main.setAttribute("aria-busy", "true");
  let content;
  try {
    content = await (state().get("run") ? run(state().get("run")) : VIEWS[view](await api("about")));
  } catch (error) {
    content = card("That could not be shown", h("p", { class: "bad", role: "alert" }, error.message), h("a", { href: "?" }, "Start again"));
  }
  if (turn !== latest) return;
  main.replaceChildren(...[content].flat(Infinity).filter(Boolean));
  main.setAttribute("aria-busy", "false");
}

addEventListener("popstate", draw);
setInterval(() => {
  const isInUse = state().get("run") || document.activeElement.matches("input, select") || String(getSelection());
  if (!document.hidden && !isInUse && main.getAttribute("aria-busy") === "false") draw();
}, REFRESH_MS);
draw();
