// A document in a list, with its label or prediction, and the links to other pages of the list.

import { createButton, createElement, createHint } from "../dom.js";
import { formatByline, formatLabels, formatNumber, formatConfidence, STATUS_NAMES } from "../format.js";
import { isScreening } from "../project.js";
import { formatRoute } from "../router.js";
import { openLabelEditor } from "./label_editor.js";

function formatButtonText({ labels, prediction, confidence }) {
  if (labels) return formatLabels(labels);
  if (isScreening()) return `${formatConfidence(confidence)} relevant`;
  return prediction.length ? `${formatLabels(prediction)} · ${formatConfidence(confidence)}` : "Set a label";
}

/** Create the row. `onChange` is called when its label has changed, and `checkbox` is optional. */
export function createDocumentRow(record, classes, onChange, checkbox) {
  const link = createElement("a", { href: formatRoute("label", { id: record.id }), dir: "auto" }, record.title || record.id);
  const details = [formatByline(record), record.excerpt, record.note && `Note: ${record.note}`].filter(Boolean);
  const button = createButton(formatButtonText(record), () => openLabelEditor(record, classes, onChange), {
    variant: record.labels ? "" : "predicted",
    title: "Change the label",
    "aria-haspopup": "dialog",
  });
  const badge = createElement(`span.badge.${record.status}`, null, STATUS_NAMES[record.status]);
  return createElement(
    "li.document-row",
    null,
    checkbox,
    createElement("div.stack.summary", null, link, details.map((text) => createHint(text))),
    createElement("div.stack.tight.classification", null, button, badge),
  );
}

/** Create the buttons that call `onMove(offset)`, unless the `page` from the server is the only one. */
export function createPagination({ total_count: totalCount, page_size: pageSize }, offset, onMove) {
  const end = Math.min(offset + pageSize, totalCount);
  const element = createElement(
    "div.row.spread",
    null,
    createButton("Previous", () => onMove(Math.max(offset - pageSize, 0)), { disabled: offset === 0 }),
    createHint(`${formatNumber(offset + 1)} to ${formatNumber(end)} of ${formatNumber(totalCount)}`),
    createButton("Next", () => onMove(end), { disabled: end === totalCount }),
  );
  return (offset > 0 || totalCount > pageSize) && element;
}
