// Start-up, and the parts of the page that all screens share.

import { createElement, setChildren } from "./dom.js";
import { formatPercent } from "./format.js";
import { project, projectEvents, refreshProject } from "./project.js";
import { showCurrentScreen, startRouter } from "./router.js";
import { bindShortcuts, showShortcuts } from "./shortcuts.js";
import { applyTheme, toggleTheme } from "./theme.js";
import { hideToast, showToast } from "./toast.js";
import { renderCheckScreen } from "./views/check.js";
import { renderCollectionScreen } from "./views/collection.js";
import { renderFilesScreen } from "./views/files.js";
import { renderLabelScreen } from "./views/label.js";
import { renderProgressScreen } from "./views/progress.js";
import { renderTaxonomyScreen } from "./views/taxonomy.js";

const POLL_MILLISECONDS = 2000;

function updateTopBar() {
  const { count, is_finished: isFinished, error } = project.embedding;
  const indicator = document.getElementById("embedding");
  const bar = createElement("progress", { value: count, max: project.document_count, "aria-label": "Embedding" });
  document.getElementById("project-name").textContent = project.project;
  indicator.hidden = isFinished && !error;
  indicator.title = error || "Suggestions use words until every document has an embedding. You can label meanwhile.";
  setChildren(indicator, error ? "Words only" : [`Embedding ${formatPercent(count / project.document_count)}`, bar]);
}

async function pollProject() {
  const banner = document.getElementById("connection-error");
  const hasScreenError = Boolean(document.getElementById("screen-error"));
  try {
    if (!document.hidden) await refreshProject();
    if (banner.textContent && hasScreenError) showCurrentScreen();
    banner.textContent = "";
  } catch (error) {
    if (banner.textContent !== error.message) banner.textContent = error.message;
  }
  banner.hidden = hasScreenError || !banner.textContent;
  setTimeout(pollProject, POLL_MILLISECONDS);
}

applyTheme();
addEventListener("hashchange", hideToast);
addEventListener("unhandledrejection", (event) => showToast(event.reason.message, { isError: true }));
projectEvents.addEventListener("update", updateTopBar);
document.getElementById("theme-button").addEventListener("click", toggleTheme);
document.getElementById("help-button").addEventListener("click", showShortcuts);
bindShortcuts({ "?": showShortcuts });
await startRouter({
  label: renderLabelScreen,
  collection: renderCollectionScreen,
  check: renderCheckScreen,
  taxonomy: renderTaxonomyScreen,
  progress: renderProgressScreen,
  files: renderFilesScreen,
});
setTimeout(pollProject, POLL_MILLISECONDS);
