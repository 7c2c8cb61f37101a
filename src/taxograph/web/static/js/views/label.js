// The screen on which documents are labeled.

import { getJson } from "../api.js";
import { getPickedSelection } from "../components/label_editor.js";
import { createQuestionLoop } from "../components/question_loop.js";
import { createElement, createEmptyState, createHint, setChildren } from "../dom.js";
import { formatCount, formatLabels, formatNumber } from "../format.js";
import { isScreening, project, projectEvents } from "../project.js";
import { formatRoute } from "../router.js";

const SELECTION_REASONS = {
  random: "Drawn at random to measure accuracy, so label it even if it is hard",
  model: "Chosen because the model learns most from it",
};

function createNotice({ document: record, selection, isPicked }) {
  if (record.labels) return createElement("p.notice", null, `Labeled ${formatLabels(record.labels)}`);
  if (isScreening() && project.screening.stopping.can_stop) {
    return createElement("p.notice", null, project.screening.stopping.message);
  }
  return !isScreening() && !isPicked && record.suggestions.length > 1 && createHint(SELECTION_REASONS[selection]);
}

function createEmptyContent() {
  const skippedCount = project.skipped_count;
  const skippedRoute = formatRoute("collection", { status: "skipped" });
  return createEmptyState(
    "No document is left to label",
    "Check the labels that the model doubts, add documents, or export the collection.",
    skippedCount > 0 && createElement("a.button", { href: skippedRoute }, `See ${formatCount(skippedCount, "skipped document")}`),
    createElement("a.button", { href: formatRoute("check") }, "Check labels"),
    createElement("a.button.primary", { href: formatRoute("files") }, "Add or export"),
  );
}

function listProgressParts() {
  const { document_count: documentCount, screening } = project;
  const doneCount = isScreening() ? screening.screened : project.labeled_count;
  const counts = `${formatNumber(doneCount)} of ${formatNumber(documentCount)} ${isScreening() ? "screened" : "labeled"}`;
  const bar = createElement("progress", { value: doneCount, max: documentCount, "aria-hidden": "true" });
  if (!isScreening()) return [bar, counts];
  const { can_stop: canStop, excludes_to_stop: excludeCount, skipped_count: skippedCount } = screening.stopping;
  const nextStep = skippedCount
    ? `${formatCount(skippedCount, "skipped record")} without a decision`
    : `stop after ${formatCount(excludeCount, "more exclude")} in a row`;
  const stoppingText = canStop ? "you can stop" : nextStep;
  return [bar, `${counts} · ${formatNumber(screening.included)} included · ${stoppingText}`];
}

/** With `id`, that document is shown, and its answer returns to the previous screen. */
export async function renderLabelScreen({ id }, signal) {
  const progress = createElement("p.row.muted.small.label-progress");
  const options = { createNotice, createEmptyContent };
  projectEvents.addEventListener("update", () => setChildren(progress, listProgressParts()), { signal });
  if (id) {
    const record = await getJson("/api/document", { id });
    options.firstQuestion = { document: record, selection: getPickedSelection(record), isPicked: true };
    options.onAnswer = () => (history.length > 1 ? history.back() : location.assign(formatRoute("collection")));
  }
  const loop = await createQuestionLoop("next", signal, options);
  return createElement("div.stack", null, createElement("h1.visually-hidden", null, "Label"), progress, loop);
}
