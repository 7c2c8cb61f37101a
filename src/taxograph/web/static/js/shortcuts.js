// Single-key shortcuts, and their list.

import { openDialog } from "./components/dialog.js";
import { createElement } from "./dom.js";

const SHORTCUT_DESCRIPTIONS = [
  ["Enter", "Give the outlined class, or the selected ones"],
  ["1 to 9", "Give that class; with several labels per document, select it"],
  ["Shift + 1 to 9", "Select a class as one of several"],
  ["J, K", "Outline the next or previous class, and highlight its terms"],
  ["/", "Search all classes; Shift + Enter selects one of several"],
  ["0", "The document fits no class"],
  ["I, E, M", "In screening: include, exclude, unsure"],
  ["S", "Skip the document"],
  ["N", "Write a note, which is saved with the answer"],
  ["O", "Open the document's link"],
  ["U", "Undo"],
];

/** Call `handlers[key](event)` until `signal` aborts. Keys are ignored in a field, in a dialog, and when repeated. */
export function bindShortcuts(handlers, signal) {
  const handleKey = (event) => {
    const isTyping = event.target.matches('input:not([type="checkbox"]), textarea, select');
    const isActivation = event.key === "Enter" && event.target.matches("a, button, summary");
    const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
    if (isTyping || isActivation || hasModifier || event.repeat || document.querySelector("dialog[open]")) return;
    // Shift changes the character of a digit key. On some layouts, that character is a shortcut itself.
    const digit = event.code.match(/^Digit(\d)$/)?.[1];
    const handler = handlers[event.key.toLowerCase()] ?? handlers[digit];
    if (!handler) return;
    event.preventDefault();
    handler(event);
  };
  document.addEventListener("keydown", handleKey, { signal });
}

export function showShortcuts() {
  const createRow = ([keys, description]) =>
    createElement("tr", null, createElement("th", null, createElement("kbd", null, keys)), createElement("td", null, description));
  openDialog("Keyboard shortcuts", createElement("table", null, SHORTCUT_DESCRIPTIONS.map(createRow)));
}
