// The link to the report, and the button that runs the pipeline.

import { getJson, postJson } from "../api.js";
import { createButton, createCard, createElement, createHint, setChildren } from "../dom.js";
import { projectEvents } from "../project.js";

export async function createReportCard(signal) {
  const description = createHint();
  const link = createElement("a.button.primary", { target: "_blank" }, "Open the report ↗");
  const runButton = createButton("", async () => showRun(await postJson("/api/pipeline")));
  const errorNotice = createElement("p.notice.error", { role: "alert" }, "The run failed. Its output ends as follows.");
  const log = createElement("pre");

  function showRun({ status, log_lines: logLines, report_time: reportTime, report_url: reportUrl }) {
    const writtenAt = new Date(1000 * reportTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
    link.href = reportUrl;
    link.hidden = !reportTime;
    runButton.disabled = status === "running";
    runButton.textContent = runButton.disabled ? "Running…" : reportTime ? "Update it" : "Build the report";
    errorNotice.hidden = status !== "failed";
    log.hidden = !logLines.length || status === "succeeded";
    log.textContent = logLines.join("\n");
    setChildren(
      description,
      "It compares models and audits the data. Building it runs ",
      createElement("code", null, "dvc repro"),
      " in the background, which also trains the API's model. ",
      reportTime && `Last written: ${writtenAt}.`,
    );
  }

  const refreshRun = async () => showRun(await getJson("/api/pipeline"));
  await refreshRun();
  projectEvents.addEventListener("update", refreshRun, { signal });
  return createCard("Report", description, createElement("div.row", null, link, runButton), errorNotice, log);
}
