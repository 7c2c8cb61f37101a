// Proposals for new classes.

import { getJson } from "../api.js";
import { createButton, createCard, createElement, createHint, setChildren } from "../dom.js";
import { formatCount } from "../format.js";
import { openAddDialog } from "./class_dialogs.js";

// They are kept while the user adds one after another, each of which renders the screen again.
let proposals = null;

function createProposal(proposal, classes) {
  const { name, key_terms: terms, size, examples } = proposal;
  const isAdded = classes.some((item) => item.name === name || terms.every((term) => item.hints.includes(term)));
  const addButton = createButton(isAdded ? "Added" : "Add…", () => openAddDialog(classes, { name, hints: terms }), { disabled: isAdded });
  return createElement(
    "li.card.stack.tight",
    null,
    createElement("div.row.spread", null, createElement("h3", null, name), addButton),
    createElement("p.small", null, `${formatCount(size, "document")}: ${terms.join(", ")}`),
    examples.map((title) => createHint(`“${title}”`)),
  );
}

export function createProposalsCard(classes) {
  const results = createElement("div", { "aria-live": "polite" });
  const showProposals = () => {
    const list = createElement("ul.columns", null, proposals.map((proposal) => createProposal(proposal, classes)));
    setChildren(results, proposals.length ? list : createHint("The documents that fit badly form no group of their own."));
  };
  const findProposals = async () => {
    button.disabled = true;
    setChildren(results, createHint("Clustering…"));
    try {
      ({ proposals } = await getJson("/api/proposals"));
      showProposals();
    } catch (error) {
      setChildren(results, createElement("p.notice.error", null, error.message));
    }
    button.disabled = false;
  };
  const button = createButton("Propose classes", findProposals);
  if (proposals) showProposals();
  const hint = createHint("Documents that fit no class well are grouped by topic.");
  return createCard("Missing classes", createElement("div.row.spread", null, hint, button), results);
}
