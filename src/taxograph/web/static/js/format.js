// Numbers, labels and statuses as text.

export const NO_CLASS = "(no class)";
export const STATUS_NAMES = {
  accepted: "Reliable",
  uncertain: "To review",
  out_of_taxonomy: "Fits badly",
  no_text: "No text",
  unread: "Unread",
  unsure: "Unsure",
  skipped: "Skipped",
  suggested: "Accepted in bulk",
  labeled: "Labeled",
};
const MAX_AUTHOR_COUNT = 6;

export function formatNumber(value) {
  return value.toLocaleString("en");
}

export function formatCount(count, singular, plural = `${singular}s`) {
  return `${formatNumber(count)} ${count === 1 ? singular : plural}`;
}

export function formatPercent(fraction) {
  return `${Math.round(100 * fraction)}%`;
}

/** Format a probability, which is never shown as certain. */
export function formatConfidence(probability) {
  return formatPercent(Math.min(probability, 0.99));
}

export function formatLabels(labels) {
  return labels.join("; ") || NO_CLASS;
}

export function formatByline({ authors, venue, date }) {
  const names = authors.slice(0, MAX_AUTHOR_COUNT).join("; ") + (authors.length > MAX_AUTHOR_COUNT ? " et al." : "");
  return [names, venue, date].filter(Boolean).join(" · ");
}
