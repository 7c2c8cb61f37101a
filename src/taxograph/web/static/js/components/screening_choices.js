// The answers for a screening task.

import { createElement, createHint } from "../dom.js";
import { formatConfidence } from "../format.js";
import { project } from "../project.js";
import { formatRoute } from "../router.js";

export const DECISIONS = [
  { label: "include", text: "Include", key: "i" },
  { label: "exclude", text: "Exclude", key: "e" },
  { label: "unsure", text: "Unsure", key: "m" },
];

function createRankingHint(confidence) {
  const { included, excluded } = project.screening;
  if (included && excluded) return createHint(`The model gives this record a relevance of ${formatConfidence(confidence)}.`);
  if (included || project.criteria) return null;
  return createHint(
    "The order is random until a record is included. To start faster, ",
    createElement("a", { href: formatRoute("collection") }, "search for one that you know"),
    " or ",
    createElement("a", { href: formatRoute("taxonomy") }, "describe your criteria"),
    ".",
  );
}

/** Return the `element` and the `shortcuts` of the decisions about `record`, like `createClassChoices`. */
export function createScreeningChoices(record, { submitLabels, setTerms }) {
  const [{ terms, confidence }] = record.suggestions;
  const shortcuts = {};
  const buttons = DECISIONS.map(({ label, text, key }, index) => {
    const onclick = (shortcuts[key] = shortcuts[index + 1] = () => submitLabels([label]));
    const keyHint = createElement("kbd", { "aria-hidden": "true" }, key.toUpperCase());
    return createElement("button.choice", { type: "button", onclick, "aria-keyshortcuts": key }, keyHint, text);
  });
  setTerms(terms);
  const criteria = project.criteria && createHint(`Criteria: ${project.criteria}`);
  return { element: createElement("div.stack.tight", null, buttons, createRankingHint(confidence), criteria), shortcuts };
}
