// Element construction. A string child becomes a text node, so no text is ever parsed as markup.

/** Create an element. `tagAndClasses` is "tag.class.class", and an attribute named "onTYPE" is a listener. */
export function createElement(tagAndClasses, attributes, ...children) {
  const [tag, ...classNames] = tagAndClasses.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classNames.filter(Boolean));
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return setChildren(element, ...children);
}

/** Replace the children of `element`. Arrays are flattened, and false, null and "" are omitted. */
export function setChildren(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

/** Create a button, which shows its shortcut `key` if it has one. */
export function createButton(text, onclick, { variant = "", key, ...attributes } = {}) {
  const keyHint = key && createElement("kbd", { "aria-hidden": "true" }, key);
  const allAttributes = { type: "button", onclick, "aria-keyshortcuts": key, ...attributes };
  return createElement(`button.${variant}`, allAttributes, text, keyHint);
}

export function createField(label, control, hint) {
  const hintElement = hint && createElement("span.muted.small", null, hint);
  return createElement("label.field", null, createElement("span", null, label), control, hintElement);
}

/** Create a select from [value, text] pairs. */
export function createSelect(options, selectedValue, attributes) {
  const createOption = ([value, text]) => createElement("option", { value, selected: value === selectedValue }, text);
  return createElement("select", attributes, options.map(createOption));
}

export function createHint(...children) {
  return createElement("p.muted.small", null, children);
}

export function createCard(title, ...children) {
  return createElement("section.card.stack", null, createElement("h2", null, title), children);
}

export function createEmptyState(title, message, ...actions) {
  const heading = createElement("h2", null, title);
  const actionRow = actions.some(Boolean) && createElement("div.row", null, actions);
  return createElement("section.card.stack.empty-state", null, heading, createElement("p", null, message), actionRow);
}

export function createPage(title, actions, ...children) {
  const heading = createElement("h1", null, title);
  const header = createElement("div.row.spread", null, heading, createElement("div.row", null, actions));
  return createElement("div.page.stack", null, header, children);
}
