"use strict";
// Only the visible rows are in the DOM, which keeps searches fast. Document data is inserted through textContent only.
const INITIAL_ROW_COUNT = 25;
const ADDITIONAL_ROW_COUNT = 100;

const getElement = (id) => document.getElementById(id);
const normalizeText = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
const formatPercent = (fraction) => `${Math.round(100 * fraction)}%`;
const isPredicted = (record) => "confidence" in record;

const records = JSON.parse(getElement("data").textContent);
const searchTexts = records.map(({ id, title, label, details }) => normalizeText([id, title, label, details].join("\n")));
const viewFilters = {
  all: () => true,
  predicted: isPredicted,
  labeled: (record) => record.label && !isPredicted(record),
};
let matches = [];

function appendElement(parent, tagName, textContent = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tagName), { textContent, className }));
}

function appendRow(record) {
  const row = appendElement(getElement("rows"), "tr");
  const documentCell = appendElement(row, "td");
  if (/^https?:\/\//i.test(record.link ?? "")) {
    const anchor = appendElement(documentCell, "a", record.title || record.link);
    Object.assign(anchor, { href: record.link, target: "_blank", rel: "noopener noreferrer" });
  } else {
    documentCell.append(record.title);
  }
  appendElement(documentCell, "small", [record.id, record.details].filter(Boolean).join(" · "));
  const labelCell = appendElement(row, "td", record.label || "–");
  if (isPredicted(record)) {
    const confidence = record.isSingleClass ? `, ${formatPercent(record.confidence)}` : "";
    appendElement(labelCell, "span", `predicted${confidence}`, "badge");
  }
  if (record.status) appendElement(labelCell, "span", record.status.replaceAll("_", " "), `badge ${record.status}`);
  if (!isPredicted(record)) return;
  const alternatives = record.alternatives.map(([label, confidence]) => `${label} ${formatPercent(confidence)}`);
  const prefix = record.isSingleClass ? "or " : "";
  if (alternatives.length) appendElement(labelCell, "small", prefix + alternatives.join(", "));
  if (record.similar) appendElement(documentCell, "small", `Most similar: ${record.similar}`);
}

function appendMatches(rowCount) {
  const startIndex = getElement("rows").childElementCount;
  matches.slice(startIndex, startIndex + rowCount).forEach(appendRow);
  const visibleCount = getElement("rows").childElementCount;
  const matchCount = matches.length.toLocaleString("en");
  getElement("match-count").textContent = visibleCount ? `${visibleCount} of ${matchCount}` : "No document matches.";
  getElement("show-more").hidden = visibleCount === matches.length;
}

function updateMatches() {
  const queryTerms = normalizeText(getElement("search").value).split(/\s+/);
  const selectedLabel = getElement("class").value;
  const selectedStatus = getElement("status").value;
  const view = getElement("view").value;
  matches = records.filter(
    (record, index) =>
      viewFilters[view](record) &&
      (!selectedLabel || (record.classes ?? [record.label]).includes(selectedLabel)) &&
      (!selectedStatus || record.status === selectedStatus) &&
      queryTerms.every((term) => searchTexts[index].includes(term)),
  );
  if (view === "predicted") matches.sort((left, right) => left.confidence - right.confidence);
  getElement("rows").replaceChildren();
  appendMatches(INITIAL_ROW_COUNT);
}

for (const id of ["search", "class", "status", "view"]) getElement(id).addEventListener("input", updateMatches);
getElement("show-more").addEventListener("click", () => appendMatches(ADDITIONAL_ROW_COUNT));
updateMatches();
