// The panel beside a document: the choices, skip, the note, the last answer and similar documents.

import { createButton, createElement, createHint } from "../dom.js";
import { getLatestUndoEntry } from "../undo.js";
import { createSimilarList } from "./document_view.js";

/** Return the `element` and the `shortcuts` of the panel, and `getNote`. `choices` is that of the current task. */
export function createAnswerPanel(record, choices, { skipDocument, undoAnswer }) {
  const leaveNote = (event) => {
    if (event.isComposing || !(event.key === "Escape" || (event.key === "Enter" && !event.shiftKey))) return;
    event.preventDefault();
    event.stopPropagation();
    note.blur();
  };
  const noteAttributes = { rows: 2, maxlength: 10000, "aria-label": "Note", hidden: !record.note, onkeydown: leaveNote };
  const note = createElement("textarea", { ...noteAttributes, placeholder: "Saved with your answer" }, record.note);
  const editNote = () => {
    note.hidden = false;
    note.focus();
  };
  const secondaryAnswers = createElement(
    "div.row.secondary-answers",
    null,
    choices.secondaryButton,
    createButton("Skip", skipDocument, { key: "S" }),
    createButton("Note", editNote, { key: "N" }),
  );
  const lastEntry = getLatestUndoEntry();
  const undoButton = createButton("Undo", undoAnswer, { variant: "quiet", key: "U" });
  const element = createElement(
    "aside.stack.answer-panel",
    { "aria-label": "Answer" },
    createElement("div.card.stack", null, choices.element, note, secondaryAnswers),
    lastEntry && createElement("div.row.spread.last-answer", null, createHint(lastEntry.description), undoButton),
    createSimilarList(record.similar),
  );
  const openLink = () => record.link && open(record.link, "_blank", "noopener,noreferrer");
  const shortcuts = { ...choices.shortcuts, s: skipDocument, n: editNote, o: openLink, u: undoAnswer };
  return { element, shortcuts, getNote: () => note.value.trim() };
}
