// A transient message at the bottom of the window.

import { createButton, createElement, setChildren } from "./dom.js";

const VISIBLE_MILLISECONDS = 7000;
let timer;

/** Show `message`, followed by `action`. An error stays until it is dismissed. */
export function showToast(message, { action, isError = false } = {}) {
  const toast = document.getElementById("toast");
  clearTimeout(timer);
  toast.classList.toggle("error", isError);
  setChildren(toast, createElement("span", null, message), isError ? createButton("Dismiss", hideToast) : action);
  if (!isError) timer = setTimeout(hideToast, VISIBLE_MILLISECONDS);
}

export function hideToast() {
  document.getElementById("toast").replaceChildren();
}
