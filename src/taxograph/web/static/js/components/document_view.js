// A document for reading, and its most similar labeled documents.

import { createElement, createHint, setChildren } from "../dom.js";
import { formatByline, formatLabels, formatPercent } from "../format.js";
import { formatRoute } from "../router.js";
import { highlightTerms } from "./highlight.js";

/** Return the article's `element`, its `heading`, and `setTerms`, which changes the highlighted terms. */
export function createDocumentView(record, notice) {
  const heading = createElement("h2", { tabindex: -1, autofocus: true, dir: "auto" });
  const text = createElement("p.document-text", { dir: "auto" });
  const attributes = { href: record.link, target: "_blank", rel: "noopener noreferrer" };
  const link = record.link && createElement("a", attributes, `${URL.parse(record.link)?.hostname ?? "Link"} ↗`);
  const byline = createHint(formatByline(record), link && formatByline(record) && " · ", link);
  const setTerms = (terms) => {
    setChildren(heading, highlightTerms(record.title || record.id, terms));
    setChildren(text, highlightTerms(record.text, terms));
  };
  setTerms([]);
  const element = createElement(
    "article.card.stack.document",
    null,
    notice,
    createElement("header.stack.tight", null, heading, byline),
    record.text ? text : createHint("This record has no abstract."),
    record.is_truncated && createHint("The rest of the text is not shown."),
  );
  return { element, heading, setTerms };
}

export function createSimilarList(records) {
  const createItem = ({ id, title, labels, similarity }) => {
    const attributes = { href: formatRoute("label", { id }), title: `${formatPercent(similarity)} similar` };
    const badge = createElement("span.badge", null, formatLabels(labels));
    return createElement("li", null, createElement("a", attributes, title), badge);
  };
  const list = createElement("ul.stack.tight", null, records.map(createItem));
  const heading = createElement("h2", null, "Similar labeled documents");
  return records.length > 0 && createElement("section.card.stack.tight.similar", null, heading, list);
}
