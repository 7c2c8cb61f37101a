// The list of all documents, with search, filters, correction and bulk acceptance.

import { getJson, postJson } from "../api.js";
import { openDialog } from "../components/dialog.js";
import { createDocumentRow, createPagination } from "../components/document_row.js";
import { createButton, createElement, createEmptyState, createHint, createPage, createSelect, setChildren } from "../dom.js";
import { formatCount, formatNumber, NO_CLASS, STATUS_NAMES } from "../format.js";
import { isScreening } from "../project.js";
import { formatRoute } from "../router.js";
import { bindShortcuts } from "../shortcuts.js";
import { announceUndoableChange, undoLatestEntry } from "../undo.js";

const SEARCH_DELAY_MILLISECONDS = 200;
const SORT_ORDERS = [
  ["most_confident", "Most confident first"],
  ["least_confident", "Least confident first"],
  ["recent", "Recently labeled"],
  ["title", "By title"],
];

function createFilterBar(filters, classes, setFilters) {
  let timer;
  const oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(() => setFilters({ query: input.value }), SEARCH_DELAY_MILLISECONDS);
  };
  const placeholder = "Search titles, text, authors and notes  ( / )";
  const input = createElement("input", { type: "search", value: filters.query, placeholder, "aria-label": "Search", oninput });
  const createFilter = (name, label, options) =>
    createSelect(options, filters[name], { "aria-label": label, onchange: (event) => setFilters({ [name]: event.target.value }) });
  const classOptions = classes.map((item) => [item.label, "\u2003".repeat(item.parent_path.length) + item.name]);
  const noClassOptions = isScreening() ? [] : [[NO_CLASS, NO_CLASS]];
  const classFilter = createFilter("class_name", "Class", [["", "All classes"], ...classOptions, ...noClassOptions]);
  return createElement("div.row.filters", { role: "search" }, input, classFilter, createFilter("order", "Order", SORT_ORDERS));
}

function createStatusTabs(counts, currentStatus, setFilters) {
  const createTab = (status, text, count) => {
    const content = [text, createElement("span.muted.number", null, formatNumber(count))];
    return createButton(content, () => setFilters({ status }), { "aria-pressed": String(status === currentStatus) });
  };
  const statuses = Object.keys(STATUS_NAMES).filter((status) => counts[status] || status === currentStatus);
  const totalCount = Object.values(counts).reduce((sum, count) => sum + count, 0);
  const tabs = statuses.map((status) => createTab(status, STATUS_NAMES[status], counts[status] ?? 0));
  return createElement("div.row.tabs", { role: "group", "aria-label": "Status" }, createTab("", "All", totalCount), tabs);
}

export async function renderCollectionScreen(parameters, signal) {
  const filters = { query: "", class_name: "", status: "", order: "most_confident", offset: 0, ...parameters };
  const { classes } = await getJson("/api/classes");
  const results = createElement("div.stack");
  const acceptButton = createButton("", acceptPredictions, { variant: "primary" });
  const selectedPredictions = new Map();
  let page;
  let requestCount = 0;

  async function sendAcceptance(body) {
    const { answer_ids: answerIds } = await postJson("/api/accept", body);
    announceUndoableChange(answerIds, `Accepted ${formatCount(answerIds.length, "prediction")}.`, loadResults);
    await loadResults();
  }

  async function acceptPredictions() {
    if (selectedPredictions.size) return sendAcceptance({ labels_by_id: Object.fromEntries(selectedPredictions) });
    const { query, class_name, status } = filters;
    const warning = "This includes predictions that are not marked Reliable, of which many may be wrong.";
    const content = [
      status !== "accepted" && createElement("p.notice.warning", null, warning),
      createHint("They become labels that are marked as the model's. They never count in an estimate of accuracy."),
    ];
    const onSubmit = () => sendAcceptance({ query, class_name, status });
    openDialog(`Accept ${formatCount(page.acceptable_count, "prediction")}`, content, { submitText: "Accept", onSubmit });
  }

  function updateAcceptButton() {
    const { size } = selectedPredictions;
    acceptButton.hidden = !page.acceptable_count;
    acceptButton.classList.toggle("primary", size > 0 || filters.status === "accepted");
    acceptButton.textContent = size ? `Accept ${size} selected` : `Accept all ${formatNumber(page.acceptable_count)}…`;
  }

  function createCheckbox(record) {
    const onchange = (event) => {
      if (event.target.checked) selectedPredictions.set(record.id, record.prediction);
      else selectedPredictions.delete(record.id);
      updateAcceptButton();
    };
    const disabled = Boolean(record.labels) || !record.prediction.length;
    return createElement("input", { type: "checkbox", "aria-label": `Select ${record.title}`, disabled, onchange });
  }

  async function loadResults() {
    const requestNumber = ++requestCount;
    const newPage = await getJson("/api/documents", filters);
    if (requestNumber !== requestCount) return;
    page = newPage;
    selectedPredictions.clear();
    const rows = page.documents.map((record) =>
      createDocumentRow(record, classes, loadResults, page.acceptable_count > 0 && createCheckbox(record)),
    );
    const hint = 'Every word has to occur. Put "a phrase" in quotes, or change the class and the status.';
    setChildren(
      results,
      createStatusTabs(page.status_counts, filters.status, setFilters),
      rows.length ? createElement("ul.card.list", null, rows) : createEmptyState("No document matches", hint),
      createPagination(page, Number(filters.offset), (offset) => setFilters({ offset }).then(() => scrollTo(0, 0))),
    );
    updateAcceptButton();
  }

  async function setFilters(changes) {
    if (signal.aborted) return;
    Object.assign(filters, { offset: 0 }, changes);
    history.replaceState(null, "", formatRoute("collection", filters));
    await loadResults();
    if ("status" in changes) results.querySelector('[aria-pressed="true"]').focus();
  }

  const filterBar = createFilterBar(filters, classes, setFilters);
  bindShortcuts({ "/": () => filterBar.firstChild.focus(), u: () => undoLatestEntry().then(loadResults) }, signal);
  await loadResults();
  return createPage("Collection", acceptButton, filterBar, results);
}
