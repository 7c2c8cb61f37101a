// Shows one document after another, and sends each answer.

import { getJson, postJson } from "../api.js";
import { createElement, setChildren } from "../dom.js";
import { formatLabels } from "../format.js";
import { isScreening, project, projectEvents } from "../project.js";
import { bindShortcuts } from "../shortcuts.js";
import { hideToast } from "../toast.js";
import { pushUndoEntry, undoLatestEntry } from "../undo.js";
import { createAnswerPanel } from "./answer_panel.js";
import { createClassChoices } from "./class_choices.js";
import { createDocumentView } from "./document_view.js";
import { createScreeningChoices } from "./screening_choices.js";

/**
 * Return the element that asks the questions of `queue`.
 *
 * `createNotice(question)` and `createEmptyContent()` return what is shown above a document and instead of one.
 * With `firstQuestion`, that is asked first. With `onAnswer`, it is called instead of asking another.
 */
export async function createQuestionLoop(queue, signal, { createNotice, createEmptyContent, firstQuestion, onAnswer }) {
  const container = createElement("div");
  let classes = [];
  let shortcutController = new AbortController();

  async function reloadClasses() {
    ({ classes } = await getJson("/api/classes"));
    return classes;
  }

  /** Run `action` unless one is in progress: a key that is pressed meanwhile is about a document not yet seen. */
  async function runExclusively(action) {
    if (container.ariaBusy === "true") return;
    container.ariaBusy = "true";
    try {
      await action();
    } finally {
      container.ariaBusy = "false";
    }
  }

  async function undoAnswer() {
    const entry = await undoLatestEntry();
    if (!entry) return;
    const nextQuestion = await getJson("/api/question", { queue });
    if (!entry.question) return showQuestion(nextQuestion);
    const record = await getJson("/api/document", { id: entry.question.id });
    showQuestion({ ...nextQuestion, document: { ...record, note: entry.question.note }, selection: entry.question.selection });
  }

  async function sendAnswer(answer, title) {
    const response = await postJson("/api/answers", { ...answer, queue: onAnswer ? null : queue });
    const description = `${answer.kind === "skip" ? "Skipped" : formatLabels(answer.labels)}: ${title}`;
    hideToast();
    pushUndoEntry({ answerIds: response.answer_ids, description, question: answer });
    if (onAnswer) onAnswer();
    else showQuestion(response.question);
  }

  function showDocument(question) {
    const record = question.document;
    const submitAnswer = (kind, labels) => {
      const answer = { id: record.id, kind, labels, selection: question.selection, note: panel.getNote() };
      return runExclusively(() => sendAnswer(answer, record.title));
    };
    const view = createDocumentView(record, createNotice(question));
    const actions = { submitLabels: (labels) => submitAnswer("label", labels), setTerms: view.setTerms, reloadClasses };
    const choices = isScreening() ? createScreeningChoices(record, actions) : createClassChoices(record, classes, actions);
    const skipDocument = () => submitAnswer("skip", []);
    const panel = createAnswerPanel(record, choices, { skipDocument, undoAnswer: () => runExclusively(undoAnswer) });
    setChildren(container, createElement("div.labeling", null, view.element, panel.element));
    view.heading.focus({ preventScroll: true });
    return panel.shortcuts;
  }

  function showQuestion(question) {
    if (signal.aborted) return;
    Object.assign(project, question.counts);
    shortcutController.abort();
    shortcutController = new AbortController();
    let shortcuts = { u: () => runExclusively(undoAnswer) };
    if (question.document) shortcuts = showDocument(question);
    else setChildren(container, createEmptyContent());
    bindShortcuts(shortcuts, AbortSignal.any([signal, shortcutController.signal]));
    projectEvents.dispatchEvent(new Event("update"));
    scrollTo(0, 0);
  }

  await reloadClasses();
  showQuestion(firstQuestion ?? (await getJson("/api/question", { queue })));
  return container;
}
