// The dialogs that change the taxonomy.

import { postJson } from "../api.js";
import { createButton, createElement, createField, createHint, createSelect } from "../dom.js";
import { showCurrentScreen } from "../router.js";
import { showToast } from "../toast.js";
import { openDialog } from "./dialog.js";

function splitItems(text, separator) {
  return text.split(separator).map((item) => item.trim()).filter(Boolean);
}

function listClassOptions(classes) {
  return classes.map((item) => [item.label, [...item.parent_path, item.name].join(" › ")]);
}

/** Open a dialog that sends the result of `buildEdit()`. */
function openEditDialog(title, content, submitText, buildEdit) {
  const onSubmit = async () => {
    await postJson("/api/classes", buildEdit());
    showToast("The taxonomy is saved.");
    showCurrentScreen();
  };
  return openDialog(title, content, { submitText, onSubmit });
}

function createClassFields({ name = "", description = "", hints = [] }) {
  const nameInput = createElement("input", { value: name, required: true });
  const descriptionInput = createElement("textarea", { rows: 3 }, description);
  const hintsInput = createElement("input", { value: hints.join(", ") });
  const elements = [
    createField("Name", nameInput),
    createField("Description", descriptionInput, "The model reads it, which helps most while the class has few labels."),
    createField("Hints", hintsInput, "Keywords of the class, with commas between them."),
  ];
  const getValues = () => ({
    name: nameInput.value,
    description: descriptionInput.value,
    hints: splitItems(hintsInput.value, ","),
  });
  return { elements, getValues };
}

/** Open the dialog for a new class, whose fields start with the `name`, `description` and `hints` of `defaults`. */
export function openAddDialog(classes, defaults = {}) {
  const fields = createClassFields(defaults);
  const parent = createSelect([["", "None: the top level"], ...listClassOptions(classes)]);
  const content = [fields.elements, classes.length > 0 && createField("Parent", parent)];
  openEditDialog("Add a class", content, "Add", () => ({ action: "add", label: parent.value, ...fields.getValues() }));
}

function openMergeDialog(item, classes) {
  const target = createSelect(listClassOptions(classes.filter((other) => other !== item)));
  const content = createField("Merge into", target, "That class gets its labels, hints and subclasses.");
  openEditDialog(`Merge ${item.name}`, content, "Merge", () => ({ action: "merge", label: item.label, name: target.value }));
}

function openSplitDialog(item) {
  const names = createElement("textarea", { rows: 4, required: true });
  const content = createField("Subclasses, one per line", names, "Its labels stay on it, and Check asks about them first.");
  const buildEdit = () => ({ action: "split", label: item.label, names: splitItems(names.value, "\n") });
  openEditDialog(`Split ${item.name}`, content, "Split", buildEdit);
}

function openRemoveDialog(item) {
  const parentName = item.parent_path.at(-1);
  const effect = parentName ? `Its labels and subclasses go to ${parentName}.` : "Its documents lose this label.";
  const content = createHint(`${effect} Adding the class again restores its labels.`);
  openEditDialog(`Remove ${item.name}`, content, "Remove", () => ({ action: "remove", label: item.label }));
}

export function openUpdateDialog(item, classes) {
  const fields = createClassFields(item);
  const createAction = (text, openOtherDialog, options) => {
    const switchDialog = () => {
      dialog.close();
      openOtherDialog(item, classes);
    };
    return createButton(text, switchDialog, options);
  };
  const actions = createElement(
    "div.row",
    null,
    createAction("Split…", openSplitDialog),
    createAction("Merge…", openMergeDialog, { disabled: classes.length < 2 }),
    createAction("Remove…", openRemoveDialog, { variant: "danger" }),
  );
  const buildEdit = () => ({ action: "update", label: item.label, ...fields.getValues() });
  const dialog = openEditDialog(`Edit ${item.name}`, [fields.elements, actions], "Save", buildEdit);
}
