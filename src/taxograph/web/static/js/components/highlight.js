// Marking of the model's terms in a text.

import { createElement } from "../dom.js";

const WORD_CHARACTER = String.raw`[\p{L}\p{M}\p{N}]`;
const SEPARATOR = String.raw`[^\p{L}\p{M}\p{N}]+`;
// A term in a script without spaces is a character bigram, which has no word boundary.
const UNSEGMENTED_PATTERN = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/u;

function formatTermPattern(term) {
  const words = term.split(" ").map((word) => word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"));
  const pattern = words.join(SEPARATOR);
  return UNSEGMENTED_PATTERN.test(term) ? pattern : `(?<!${WORD_CHARACTER})${pattern}(?!${WORD_CHARACTER})`;
}

/** Return `text` as strings and <mark> elements. Each of `terms` is one word, or several with spaces between them. */
export function highlightTerms(text, terms) {
  if (!terms.length) return [text];
  const longestFirst = terms.toSorted((left, right) => right.length - left.length);
  const pattern = new RegExp(`(${longestFirst.map(formatTermPattern).join("|")})`, "iu");
  return text.split(pattern).map((part, index) => (index % 2 ? createElement("mark", null, part) : part));
}
