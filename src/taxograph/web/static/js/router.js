// Screens by URL fragment: "#/NAME?PARAMETERS".

import { createButton, createElement, createEmptyState, setChildren } from "./dom.js";
import { project, refreshProject } from "./project.js";

const LOADING_DELAY_MILLISECONDS = 300;
let screens = {};
let controller = new AbortController();

export function formatRoute(name, parameters = {}) {
  const query = String(new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)));
  return `#/${name}${query && "?"}${query}`;
}

/** Each of `renderers` is `async (parameters, signal) => element`, and `signal` aborts when the screen is left. */
export function startRouter(renderers) {
  screens = renderers;
  addEventListener("hashchange", () => showCurrentScreen().then(() => scrollTo(0, 0)));
  return showCurrentScreen();
}

export async function showCurrentScreen() {
  controller.abort();
  controller = new AbortController();
  const { signal } = controller;
  const [path, query] = location.hash.slice(2).split("?");
  const name = Object.hasOwn(screens, path) ? path : "label";
  const container = document.getElementById("screen");
  for (const link of document.querySelectorAll(".top-bar nav a")) {
    link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
    if (link.ariaCurrent) document.title = `${link.textContent} · Taxograph`;
  }
  const showLoadingMessage = () => signal.aborted || setChildren(container, createElement("p.page.muted", null, "Loading…"));
  const timer = setTimeout(showLoadingMessage, LOADING_DELAY_MILLISECONDS);
  let content;
  try {
    if (!project.task) await refreshProject();
    content = await screens[name](Object.fromEntries(new URLSearchParams(query)), signal);
  } catch (error) {
    content = createEmptyState("This screen cannot be shown", error.message, createButton("Try again", showCurrentScreen));
    content.id = "screen-error";
  }
  clearTimeout(timer);
  if (signal.aborted) return;
  setChildren(container, content);
  (container.querySelector("[autofocus]") ?? container).focus({ preventScroll: true });
}
