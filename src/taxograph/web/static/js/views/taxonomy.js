// The tree of classes, proposals for new ones, and the kind of task.

import { getJson, postJson } from "../api.js";
import { openAddDialog, openUpdateDialog } from "../components/class_dialogs.js";
import { createProposalsCard } from "../components/proposals_card.js";
import { createButton, createCard, createElement, createEmptyState, createField, createHint, createPage, createSelect } from "../dom.js";
import { formatNumber } from "../format.js";
import { isScreening, project, refreshProject } from "../project.js";
import { formatRoute, showCurrentScreen } from "../router.js";
import { showToast } from "../toast.js";

const TASKS = [
  ["auto", "One class per document, until a document gets several"],
  ["single_label", "Exactly one class per document"],
  ["multi_label", "Several classes per document"],
  ["screening", "Screening: include or exclude each record"],
];

function createCount(count, unit) {
  const hiddenUnit = createElement("span.visually-hidden", null, ` ${unit}`);
  return createElement(`span.number.${count ? "" : "muted"}`, null, formatNumber(count), hiddenUnit);
}

function createClassRow(item, index, classes) {
  const depth = item.parent_path.length;
  const isBranch = classes[index + 1]?.parent_path.length > depth;
  const link = createElement("a", { href: formatRoute("collection", { class_name: item.label }) }, item.name);
  const editOptions = { variant: "quiet", "aria-label": `Edit ${item.name}` };
  const row = createElement(
    `li.class-row.${isBranch ? "branch" : ""}`,
    { "aria-level": depth + 1 },
    createElement("div", null, link, item.description && createHint(item.description)),
    createCount(item.label_count, "labeled"),
    createCount(item.predicted_count, "predicted"),
    createButton("Edit", () => openUpdateDialog(item, classes), editOptions),
  );
  row.style.setProperty("--depth", depth);
  return row;
}

function createTree(classes) {
  const headings = ["Class", "Labeled", "Predicted"].map((text) => createElement("span.number", null, text));
  const header = createElement("li.class-row.muted.small", { "aria-hidden": "true" }, headings);
  return createElement("ul.card.list", { "aria-label": "Classes" }, header, classes.map(createClassRow));
}

function createTaskCard() {
  const criteria = createElement("textarea", { rows: 3 }, project.criteria);
  const criteriaField = createField("Inclusion criteria", criteria, "The ranking starts from this description of the relevant records.");
  const onchange = () => (criteriaField.hidden = task.value !== "screening");
  const task = createSelect(TASKS, project.task, { "aria-label": "Task", onchange });
  const saveSettings = async () => {
    await postJson("/api/settings", { task: task.value, criteria: criteria.value });
    await refreshProject();
    showToast("The task is saved.");
    showCurrentScreen();
  };
  onchange();
  return createCard("Task", task, criteriaField, createElement("div.row", null, createButton("Save the task", saveSettings)));
}

export async function renderTaxonomyScreen() {
  if (isScreening()) return createPage("Taxonomy", null, createTaskCard());
  const { classes } = await getJson("/api/classes", { with_predictions: true });
  const addButton = createButton("Add a class", () => openAddDialog(classes), { variant: "primary" });
  const message = "Add the ones that you know, let the model propose some, or create them as you label.";
  const tree = classes.length ? createTree(classes) : createEmptyState("There are no classes yet", message);
  return createPage("Taxonomy", addButton, tree, createProposalsCard(classes), createTaskCard());
}
