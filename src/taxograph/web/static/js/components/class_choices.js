// The answers for a classification task: suggested classes, the search, and "fits no class".

import { postJson } from "../api.js";
import { createButton, createElement, createHint, setChildren } from "../dom.js";
import { formatConfidence, formatCount, NO_CLASS } from "../format.js";
import { project } from "../project.js";
import { createClassSearch } from "./class_search.js";

const MAX_SHORTCUT_COUNT = 9;

/**
 * Return the `element`, the `secondaryButton` and the `shortcuts` of the choices for the document `record`.
 * `submitLabels(labels)` answers, `setTerms(terms)` highlights, and `reloadClasses()` returns the new classes.
 */
export function createClassChoices(record, classes, { submitLabels, setTerms, reloadClasses }) {
  const choices = [...record.suggestions];
  const predictedLabels = choices.filter((choice) => choice.is_predicted).map((choice) => choice.label);
  const initialLabels = record.labels?.length === 0 ? [NO_CLASS] : (record.labels ?? predictedLabels);
  const selectedLabels = new Set(project.is_multi_label ? initialLabels : []);
  const list = createElement("div.stack.tight", { role: "group", "aria-label": "Suggested classes" });
  const description = createElement("p.muted.small.class-description");
  const saveButton = createButton("", () => submitLabels([...selectedLabels]), { variant: "primary" });
  let buttons = [];
  let activeIndex = 0;

  function addChoice(label) {
    if (!choices.some((choice) => choice.label === label)) choices.push({ label, terms: [] });
  }

  function chooseLabel(label, isAdditional) {
    const allowsSeveral = project.is_multi_label || (project.task === "auto" && (isAdditional || selectedLabels.size > 0));
    if (!allowsSeveral) return submitLabels([label]);
    addChoice(label);
    if (label === NO_CLASS) selectedLabels.clear();
    else selectedLabels.delete(NO_CLASS);
    if (!selectedLabels.delete(label)) selectedLabels.add(label);
    activeIndex = choices.findIndex((choice) => choice.label === label);
    search.input.blur();
    updateChoices();
  }

  async function createClass(name, isAdditional) {
    await postJson("/api/classes", { action: "add", name });
    const knownLabels = new Set(classes.map((item) => item.label));
    classes = await reloadClasses();
    await chooseLabel(classes.find((item) => !knownLabels.has(item.label))?.label ?? name, isAdditional);
  }

  function activateChoice(index) {
    if (!choices.length) return;
    activeIndex = (index + choices.length) % choices.length;
    buttons.forEach((button, position) => button.classList.toggle("active", position === activeIndex));
    description.textContent = classes.find((item) => item.label === choices[activeIndex].label)?.description ?? "";
    setTerms(choices[activeIndex].terms);
  }

  function createChoiceButton({ label, confidence }, index) {
    const hasConfidence = confidence !== undefined && classes.length > 1;
    const attributes = {
      type: "button",
      "aria-pressed": (project.is_multi_label || selectedLabels.size > 0) && String(selectedLabels.has(label)),
      onclick: (event) => chooseLabel(label, event.shiftKey),
      // Unlike "mouseenter", this does not fire when a new document appears under a resting pointer.
      onmousemove: (event) => (event.movementX || event.movementY) && activeIndex !== index && activateChoice(index),
      onfocus: () => activateChoice(index),
    };
    return createElement(
      "button.choice",
      attributes,
      createElement("kbd", null, index < MAX_SHORTCUT_COUNT ? String(index + 1) : "·"),
      createElement("span.choice-name", null, label),
      hasConfidence && createElement("span.muted.small.number", null, formatConfidence(confidence)),
      hasConfidence && createElement("progress", { value: confidence, "aria-hidden": "true" }),
    );
  }

  function updateChoices() {
    buttons = choices.map(createChoiceButton);
    setChildren(list, buttons);
    saveButton.hidden = !project.is_multi_label && !selectedLabels.size;
    saveButton.disabled = !selectedLabels.size;
    setChildren(saveButton, `Save ${formatCount(selectedLabels.size, "class", "classes")}`, createElement("kbd", null, "Enter"));
    activateChoice(activeIndex);
  }

  function submitSelection() {
    if (selectedLabels.size) submitLabels([...selectedLabels]);
    else if (choices.length && !project.is_multi_label) submitLabels([choices[activeIndex].label]);
  }

  const placeholder = classes.length ? "Search or create a class  ( / )" : "Name the first class  ( / )";
  const search = createClassSearch(classes, { onChoose: chooseLabel, onCreate: createClass, placeholder });
  initialLabels.forEach(addChoice);
  // Enter on a labeled document confirms its label.
  activeIndex = Math.max(choices.findIndex((choice) => choice.label === initialLabels[0]), 0);
  updateChoices();

  const shortcuts = {
    enter: submitSelection,
    j: () => activateChoice(activeIndex + 1),
    k: () => activateChoice(activeIndex - 1),
    "/": () => search.input.focus(),
    0: () => submitLabels([]),
  };
  for (let index = 0; index < MAX_SHORTCUT_COUNT; index++) {
    shortcuts[index + 1] = (event) => choices[index] && chooseLabel(choices[index].label, event.shiftKey);
  }
  const emptyHint = createHint("There are no classes yet. Name one for this document, and suggestions follow.");
  const hasDescriptions = classes.some((item) => item.description);
  const children = [search.element, classes.length ? list : emptyHint, hasDescriptions && description, saveButton];
  return {
    element: createElement("div.stack.tight", null, children),
    secondaryButton: createButton("No class", shortcuts[0], { key: "0", title: "The document fits no class" }),
    shortcuts,
  };
}
