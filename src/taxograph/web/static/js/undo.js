// The answers of this tab that can be undone, latest last.

import { postJson } from "./api.js";
import { createButton } from "./dom.js";
import { formatCount } from "./format.js";
import { showToast } from "./toast.js";

const entries = [];

/** Record `entry`: `answerIds`, a `description`, and the `question` to ask again if there was one. */
export function pushUndoEntry(entry) {
  entries.push(entry);
}

export function getLatestUndoEntry() {
  return entries.at(-1);
}

/** Undo the latest entry and return it, or return undefined if nothing was restored. */
export async function undoLatestEntry() {
  const entry = entries.at(-1);
  if (!entry) return showToast("There is nothing to undo.");
  const { count } = await postJson("/api/undo", { answer_ids: entry.answerIds });
  entries.pop();
  if (!count) return showToast("That answer has been replaced, or the project was reloaded. Change it in the collection.");
  if (!entry.question) showToast(`Restored ${formatCount(count, "document")}.`);
  return entry;
}

/** Record an entry, and announce it with a button that undoes it and then calls `onUndo`. */
export function announceUndoableChange(answerIds, description, onUndo) {
  pushUndoEntry({ answerIds, description });
  showToast(description, { action: createButton("Undo", () => undoLatestEntry().then(onUndo), { key: "U" }) });
}
