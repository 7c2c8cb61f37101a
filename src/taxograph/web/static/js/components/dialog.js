// Modal dialogs.

import { createButton, createElement } from "../dom.js";

/**
 * Show `content` in a modal form, and return the dialog. It closes once `onSubmit` has succeeded, and otherwise
 * shows the error. Without `onSubmit`, it only informs.
 */
export function openDialog(title, content, { submitText, onSubmit } = {}) {
  const errorNotice = createElement("p.notice.error", { role: "alert", hidden: true });
  const submitButton = submitText && createElement("button.primary", { type: "submit" }, submitText);
  const closeButton = createButton(onSubmit ? "Cancel" : "Close", () => dialog.close());
  const submitForm = async (event) => {
    event.preventDefault();
    if (form.ariaBusy === "true") return;
    form.ariaBusy = "true";
    try {
      await onSubmit();
      dialog.close();
    } catch (error) {
      errorNotice.textContent = error.message;
      errorNotice.hidden = false;
    }
    form.ariaBusy = "false";
  };
  const actions = createElement("div.row.actions", null, closeButton, submitButton);
  const heading = createElement("h2", null, title);
  const form = createElement("form.stack", { onsubmit: submitForm }, heading, content, errorNotice, actions);
  const dialog = createElement("dialog", { "aria-label": title, onclose: () => dialog.remove() }, form);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}
