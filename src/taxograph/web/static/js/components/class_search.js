// A combobox over the names, paths, descriptions and hints of all classes.

import { createElement, createHint, setChildren } from "../dom.js";

const MAX_RESULT_COUNT = 60;
const EXACT_NAME_RANK = 0;
const DESCRIPTION_RANK = 4;
let instanceCount = 0;

/** Return the matching classes with their ranks: an exact name first, then by whether the name, the path or only the rest matches. */
function findClasses(classes, query) {
  const words = query.split(/\s+/);
  const getRank = ({ name, parent_path: parentPath, description, hints }) => {
    const lowerName = name.toLowerCase();
    const texts = [[name], [name, ...parentPath], [name, ...parentPath, description, ...hints]];
    const hasWords = texts.map((parts) => words.every((word) => parts.join(" ").toLowerCase().includes(word)));
    return [lowerName === query, lowerName.startsWith(query), ...hasWords].indexOf(true);
  };
  const matches = classes.map((item) => ({ item, rank: getRank(item) })).filter(({ rank }) => rank >= 0);
  return matches.sort((left, right) => left.rank - right.rank);
}

/**
 * Create the search. `onChoose(label, isAdditional)` gets the chosen class, and whether Shift was held.
 * With `onCreate(name, isAdditional)`, the last option creates a class. With `isAlwaysOpen`, the list stays visible.
 */
export function createClassSearch(classes, { onChoose, onCreate, isAlwaysOpen = false, placeholder }) {
  const listId = `class-options-${++instanceCount}`;
  const list = createElement("ul", { id: listId, role: "listbox", "aria-label": "Classes", tabindex: -1 });
  let options = [];
  let activeIndex = 0;

  function createOption(content, onSelect, index) {
    const onclick = (event) => {
      input.value = "";
      updateOptions();
      onSelect(event.shiftKey);
    };
    // The input keeps the focus, so that the list stays open until the click.
    const onmousedown = (event) => event.preventDefault();
    return createElement("li", { id: `${listId}-${index}`, role: "option", onclick, onmousedown }, content);
  }

  function updateOptions() {
    const name = input.value.trim();
    const matches = findClasses(classes, name.toLowerCase()).slice(0, MAX_RESULT_COUNT);
    options = matches.map(({ item }, index) => {
      const path = createElement("span.muted", null, item.parent_path.map((parent) => `${parent} › `));
      const content = [path, item.name, item.description && createHint(item.description)];
      return createOption(content, (isAdditional) => onChoose(item.label, isAdditional), index);
    });
    if (onCreate && name && matches[0]?.rank !== EXACT_NAME_RANK) {
      options.push(createOption(`Create the class “${name}”`, (isAdditional) => onCreate(name, isAdditional), options.length));
    }
    list.hidden = !isAlwaysOpen && document.activeElement !== input;
    input.ariaExpanded = String(!list.hidden);
    setChildren(list, options);
    // A new name that merely occurs in a description must not give that class when Enter is pressed.
    const isAmbiguous = onCreate && matches[0]?.rank === DESCRIPTION_RANK;
    activateOption(isAmbiguous ? -1 : 0);
  }

  function activateOption(index) {
    activeIndex = index;
    options.forEach((option, position) => (option.ariaSelected = String(position === activeIndex)));
    input.setAttribute("aria-activedescendant", options[activeIndex]?.id ?? "");
    options[activeIndex]?.scrollIntoView({ block: "nearest" });
  }

  function handleKey(event) {
    if (event.isComposing || (!options.length && event.key.startsWith("Arrow"))) return;
    if (event.key === "ArrowDown") activateOption((activeIndex + 1) % options.length);
    else if (event.key === "ArrowUp") activateOption((activeIndex > 0 ? activeIndex : options.length) - 1);
    else if (event.key === "Enter") options[activeIndex]?.dispatchEvent(new MouseEvent("click", event));
    else if (event.key === "Escape" && !isAlwaysOpen) input.blur();
    else return;
    event.preventDefault();
    event.stopPropagation();
  }

  const input = createElement("input", {
    role: "combobox",
    "aria-label": "Search classes",
    "aria-controls": listId,
    autocomplete: "off",
    placeholder,
    onkeydown: handleKey,
    oninput: updateOptions,
    onfocus: updateOptions,
    onblur: updateOptions,
  });
  updateOptions();
  return { element: createElement("div.class-search", null, input, list), input };
}
