// The queues of suspect labels and of duplicates.

import { getJson, postJson } from "../api.js";
import { openDialog } from "../components/dialog.js";
import { createDocumentRow, createPagination } from "../components/document_row.js";
import { createQuestionLoop } from "../components/question_loop.js";
import { createButton, createElement, createEmptyState, createHint } from "../dom.js";
import { formatCount, formatLabels, formatNumber } from "../format.js";
import { formatRoute, showCurrentScreen } from "../router.js";
import { bindShortcuts } from "../shortcuts.js";
import { showToast } from "../toast.js";
import { undoLatestEntry } from "../undo.js";

function createSuspectQueue(signal) {
  const createNotice = ({ document: record, remaining_count: remainingCount }) => {
    const label = createElement("strong", null, formatLabels(record.labels ?? []));
    const remainder = `. Confirm or change it; the suggestions ignore this label. ${formatNumber(remainingCount)} left.`;
    return record.labels && createElement("p.notice.warning", null, "Labeled ", label, remainder);
  };
  const createEmptyContent = () =>
    createEmptyState("No label is in doubt", "A label appears here if the other labels contradict it, or if its class was split.");
  return createQuestionLoop("suspects", signal, { createNotice, createEmptyContent });
}

function confirmMerge() {
  const onSubmit = async () => {
    const { count } = await postJson("/api/duplicates/merge");
    showToast(`Merged ${formatCount(count, "record")}.`);
    showCurrentScreen();
  };
  const content = createHint(
    "Each group becomes one record, with the most complete fields and your latest answer. ",
    "Later duplicates are merged too, until data.deduplicate is false in params.yaml. Your own file stays as it is.",
  );
  openDialog("Merge all duplicates", content, { submitText: "Merge", onSubmit });
}

async function createDuplicateQueue(offset, signal) {
  const [page, { classes }] = await Promise.all([getJson("/api/duplicates", { offset }), getJson("/api/classes")]);
  if (!page.total_count) {
    return createEmptyState("There are no duplicates", "No two records have the same identifier, or nearly the same content.");
  }
  const createGroup = ({ has_conflict: hasConflict, documents }) => {
    const rows = documents.map((record) => createDocumentRow(record, classes, showCurrentScreen));
    const notice = hasConflict && createElement("p.notice.warning", null, "These records have different labels.");
    return createElement("div.stack.tight", null, notice, createElement("ul.card.list", null, rows));
  };
  const summary = `${formatCount(page.total_count, "group")}, ${formatNumber(page.conflict_count)} with conflicting labels`;
  const moveToOffset = (newOffset) => location.assign(formatRoute("check", { queue: "duplicates", offset: newOffset }));
  bindShortcuts({ u: () => undoLatestEntry().then(showCurrentScreen) }, signal);
  return [
    createElement("div.row.spread", null, createHint(summary), createButton("Merge all…", confirmMerge)),
    page.groups.map(createGroup),
    createPagination(page, offset, moveToOffset),
  ];
}

export async function renderCheckScreen({ queue = "", offset = 0 }, signal) {
  const createTab = (text, name) =>
    createElement("a.button", { href: formatRoute("check", { queue: name }), "aria-current": name === queue && "page" }, text);
  const tabs = [createTab("Suspect labels", ""), createTab("Duplicates", "duplicates")];
  return createElement(
    "div.stack",
    null,
    createElement("h1.visually-hidden", null, "Check"),
    createElement("nav.row.tabs", { "aria-label": "Queues" }, tabs),
    await (queue === "duplicates" ? createDuplicateQueue(Number(offset), signal) : createSuspectQueue(signal)),
  );
}
