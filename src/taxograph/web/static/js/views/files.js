// Adding files, exports, and the link to the API.

import { sendRequest } from "../api.js";
import { createButton, createCard, createElement, createHint, createPage, setChildren } from "../dom.js";
import { formatCount, formatNumber } from "../format.js";
import { isScreening, project, refreshProject } from "../project.js";

const FORMAT_NAMES = {
  ".ris": "RIS",
  ".bib": "BibTeX",
  ".xlsx": "Excel",
  ".csv": "CSV",
  ".md": "Reading list",
  ".tsv": "TSV",
  ".json": "JSON",
  ".jsonl": "JSON Lines",
  ".parquet": "Parquet",
};

async function uploadFile(file, results) {
  const result = createElement("li.notice", null, `${file.name}: reading…`);
  results.append(result);
  try {
    const summary = await (await sendRequest("/api/uploads", { name: file.name }, { method: "POST", body: file })).json();
    const counts = `${formatNumber(summary.added_count)} new, ${formatNumber(summary.merged_count)} merged with a known one`;
    const conflictCount = summary.label_conflict_count;
    await refreshProject();
    setChildren(
      result,
      `${file.name}: ${formatCount(summary.record_count, "record")}, ${counts}.`,
      conflictCount > 0 && ` Ignored ${formatCount(conflictCount, "conflicting label")}.`,
      createHint(`Columns: ${summary.columns}`),
    );
  } catch (error) {
    result.classList.add("error");
    result.textContent = `${file.name} was not added. ${error.message}`;
  }
}

function createUploadCard() {
  const results = createElement("ul.stack.tight", { "aria-live": "polite" });
  const sourceHint = createHint();
  const updateSourceHint = () => {
    sourceHint.textContent =
      `The collection has ${formatCount(project.document_count, "document")}. ` +
      `Added records are merged with those of ${project.source}, which is never written.`;
  };
  const uploadFiles = async (files) => {
    for (const file of [...files]) await uploadFile(file, results);
    input.value = "";
    updateSourceHint();
  };
  const handleDrag = (event) => {
    event.preventDefault();
    dropZone.classList.toggle("active", event.type === "dragover");
    if (event.type === "drop") uploadFiles(event.dataTransfer.files);
  };
  const input = createElement("input", { type: "file", multiple: true, hidden: true, onchange: () => uploadFiles(input.files) });
  const dropZone = createElement(
    "div.stack.tight.drop-zone",
    { ondragover: handleDrag, ondragleave: handleDrag, ondrop: handleDrag },
    createElement("p", null, "Drop files here"),
    createHint("RIS, BibTeX, exports of PubMed, Scopus or Web of Science, spreadsheets, PDF or Word"),
    createButton("Choose files", () => input.click(), { variant: "primary" }),
    input,
  );
  updateSourceHint();
  return createCard("Add documents", dropZone, results, sourceHint);
}

async function downloadExport(suffix, includeUncertain) {
  const response = await sendRequest("/api/export", { suffix, include_uncertain: includeUncertain });
  const url = URL.createObjectURL(await response.blob());
  createElement("a", { href: url, download: project.project + suffix }).click();
  URL.revokeObjectURL(url);
}

function createExportCard() {
  const checkbox = createElement("input", { type: "checkbox" });
  const suffixes = Object.keys(FORMAT_NAMES).filter((suffix) => project.export_suffixes.includes(suffix));
  const buttons = suffixes.map((suffix) => createButton(FORMAT_NAMES[suffix], () => downloadExport(suffix, checkbox.checked)));
  const description = isScreening()
    ? "Every record with its decision and note. ASReview reads these files."
    : "Every document with its label. RIS and BibTeX tag a reliable prediction as “predicted: CLASS”; tables list all predictions.";
  const option = !isScreening() && createElement("label.check-field", null, checkbox, "Also tag the predictions that are still to review");
  return createCard("Export", createHint(description), createElement("div.row", null, buttons), option);
}

export async function renderFilesScreen() {
  await refreshProject();
  const apiHint = createHint("Other programs can classify documents with this project's trained model.");
  const apiLink = createElement("a.button", { href: "/docs" }, "Open the API reference");
  const apiCard = createCard("HTTP API", createElement("div.row.spread", null, apiHint, apiLink));
  return createPage("Files", null, createUploadCard(), createExportCard(), apiCard);
}
