// The dialog that changes one document's label from a list.

import { postJson } from "../api.js";
import { createButton, createElement, createHint, setChildren } from "../dom.js";
import { formatLabels, NO_CLASS } from "../format.js";
import { isScreening, project } from "../project.js";
import { announceUndoableChange } from "../undo.js";
import { createClassSearch } from "./class_search.js";
import { openDialog } from "./dialog.js";
import { DECISIONS } from "./screening_choices.js";

/** Return the selection of an answer about a document that the user picked from a list that the model ranked. */
export function getPickedSelection(record) {
  if (record.labels) return "correction";
  // Such a record is no evidence for the stopping rule, and such a document is no test of accuracy.
  return isScreening() ? "manual" : "model";
}

/** Open the dialog for `record`. `onChange` is called after the answer is stored, and after it is undone. */
export function openLabelEditor(record, classes, onChange) {
  let labels = project.is_multi_label ? (record.labels ?? record.prediction).filter((label) => label !== NO_CLASS) : [];
  const selectedList = createElement("div.row");
  const note = createElement("input", { value: record.note, maxlength: 10000, placeholder: "Note", "aria-label": "Note" });

  function submitLabels(newLabels) {
    labels = newLabels;
    dialog.querySelector("form").requestSubmit();
  }

  function setSelectedLabels(newLabels) {
    labels = newLabels;
    const createChip = (label) => {
      const removeLabel = () => setSelectedLabels(labels.filter((other) => other !== label));
      return createButton(`${label} ×`, removeLabel, { "aria-label": `Remove ${label}` });
    };
    setChildren(selectedList, labels.map(createChip));
  }

  async function storeAnswer() {
    const answer = { id: record.id, labels, selection: getPickedSelection(record), note: note.value.trim() };
    const response = await postJson("/api/answers", answer);
    announceUndoableChange(response.answer_ids, `Saved as ${formatLabels(labels)}.`, onChange);
    await onChange();
  }

  function createChoices() {
    if (isScreening()) {
      return createElement("div.row", null, DECISIONS.map(({ label, text }) => createButton(text, () => submitLabels([label]))));
    }
    const onChoose = (label) => (project.is_multi_label ? setSelectedLabels([...new Set([...labels, label])]) : submitLabels([label]));
    // The current or predicted class is first, so that Enter confirms it.
    const isCurrent = (item) => (record.labels ?? record.prediction).includes(item.label);
    const sortedClasses = classes.toSorted((left, right) => isCurrent(right) - isCurrent(left));
    const search = createClassSearch(sortedClasses, { onChoose, isAlwaysOpen: true, placeholder: "Search classes" });
    const noClassButton = createButton("Fits no class", () => submitLabels([]));
    return [search.element, project.is_multi_label && selectedList, createElement("div.row", null, noClassButton)];
  }

  // Enter in the note would submit the form without a label.
  note.addEventListener("keydown", (event) => event.key === "Enter" && event.preventDefault());
  setSelectedLabels(labels);
  const options = { submitText: project.is_multi_label && "Save", onSubmit: storeAnswer };
  const dialog = openDialog("Set the label", [createHint(record.title), createChoices(), note], options);
}
