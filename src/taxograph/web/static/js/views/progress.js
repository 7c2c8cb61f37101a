// Estimated accuracy and the learning curve or, in screening, the recall curve and the stopping rule.

import { getJson } from "../api.js";
import { createLineChart } from "../components/chart.js";
import { createReportCard } from "../components/report_card.js";
import { createCard, createElement, createHint, createPage } from "../dom.js";
import { formatCount, formatNumber, formatPercent } from "../format.js";
import { isScreening, project, refreshProject } from "../project.js";
import { formatRoute } from "../router.js";

function createStatistic(title, value, ...hints) {
  const children = [createElement("h2", null, title), createElement("strong", null, value)];
  return createElement("section.card.stack.tight.statistic", null, children, hints.filter(Boolean).map((hint) => createHint(hint)));
}

function formatInterval({ low, high }) {
  return `${formatPercent(low)} to ${formatPercent(high)}`;
}

function createAccuracyStatistic({ estimate, draw_estimate: drawEstimate }) {
  const title = project.is_multi_label ? "Estimated accuracy, with all classes right" : "Estimated accuracy";
  if (!estimate) return createStatistic(title, "–", "It needs five random draws, which are every fourth document that you label.");
  return createStatistic(
    title,
    formatPercent(estimate.accuracy),
    `95% interval: ${formatInterval(estimate)}, from ${formatCount(estimate.sample_size, "label")} that the model did not choose.`,
    drawEstimate &&
      `On the ${drawEstimate.sample_size} random draws alone: ${formatPercent(drawEstimate.accuracy)} (${formatInterval(drawEstimate)}).`,
  );
}

function createAcceptanceStatistic({ status_counts: counts, target_precision: precision, missing_sample_count: missingCount }) {
  const unlabeledCount = project.document_count - project.labeled_count;
  const target = `${formatPercent(precision)} precision`;
  if (!unlabeledCount) return createStatistic("Can be accepted", "–", "Every document has a label.");
  let explanation = `${formatNumber(counts.accepted ?? 0)} of ${formatCount(unlabeledCount, "prediction")} reach ${target}.`;
  if (missingCount === null) explanation = `Even the most confident predictions are below ${target}. More labels help.`;
  if (missingCount > 0) explanation = `Establishing ${target} takes about ${formatCount(missingCount, "more random draw")}.`;
  if (missingCount > unlabeledCount) {
    explanation = `Too few documents are left to establish ${target}. The target is predict.target_precision in params.yaml.`;
  }
  const link = counts.accepted && createElement("a", { href: formatRoute("collection", { status: "accepted" }) }, "Review and accept them");
  return createStatistic("Can be accepted", formatPercent((counts.accepted ?? 0) / unlabeledCount), explanation, link);
}

function createLearningCurve(curve) {
  if (!curve.length) return createCard("Learning curve", createHint("It appears with the estimate of accuracy."));
  const points = curve.map((point) => ({
    x: point.label_count,
    y: 100 * point.accuracy,
    low: 100 * point.low,
    high: 100 * point.high,
    title: `${formatPercent(point.accuracy)} with ${formatCount(point.label_count, "label")}`,
  }));
  const description = `Accuracy: ${points.map((point) => point.title).join(", ")}`;
  return createCard(
    "Learning curve",
    createLineChart(points, { description, xTitle: "Labels", yMaximum: 100, yUnit: "%" }),
    createHint("Accuracy with your first labels only, and its 95% interval. While it rises, more labels help."),
  );
}

function createClassificationCards(progress) {
  const suggestedCount = progress.status_counts.suggested;
  const share = `${formatPercent(project.labeled_count / project.document_count)} of ${formatCount(project.document_count, "document")}.`;
  const suggestedHint = suggestedCount && `Accepted in bulk: ${formatNumber(suggestedCount)}.`;
  const labeled = createStatistic("Labeled", formatNumber(project.labeled_count), share, suggestedHint);
  const statistics = [labeled, createAccuracyStatistic(progress), createAcceptanceStatistic(progress)];
  return [createElement("div.columns", null, statistics), createLearningCurve(progress.curve)];
}

function createScreeningCards({ read_count: readCount, include_positions: positions }) {
  const { records, screened, included, excluded, unsure, stopping } = project.screening;
  const steps = positions.flatMap((position, index) => [{ x: position + 1, y: index }, { x: position + 1, y: index + 1 }]);
  const points = [{ x: 0, y: 0 }, ...steps, { x: readCount, y: positions.length }];
  const description = `${formatCount(positions.length, "include")} in ${formatCount(readCount, "ranked record")}`;
  const chart = createLineChart(points, { description, xTitle: "Records read in ranked order", yMaximum: positions.length });
  const statistics = [
    createStatistic("Screened", formatNumber(screened), `${formatPercent(screened / records)} of ${formatCount(records, "record")}.`),
    createStatistic("Included", formatNumber(included), `${formatNumber(excluded)} excluded, ${formatNumber(unsure)} unsure.`),
    createStatistic("Recall is at least", formatPercent(stopping.recall_bound), `With ${formatPercent(stopping.confidence)} confidence.`),
  ];
  return [
    createElement(`p.notice.${stopping.can_stop ? "" : "warning"}`, null, stopping.message),
    createElement("div.columns", null, statistics),
    createCard("Recall curve", readCount > 0 && chart, createHint("The includes found so far. The curve flattens as few remain.")),
  ];
}

export async function renderProgressScreen(parameters, signal) {
  const [progress, reportCard] = await Promise.all([getJson("/api/progress"), createReportCard(signal), refreshProject()]);
  const cards = isScreening() ? createScreeningCards(progress) : createClassificationCards(progress);
  const { error } = project.embedding;
  const encoderNotice = error && createElement("p.notice.warning", null, `The model uses words only. ${error}`);
  return createPage("Progress", null, encoderNotice, cards, reportCard);
}
