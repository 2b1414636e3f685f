// Making and finding elements. Text only ever becomes text nodes, never markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {(Node | string)[]} children
 */
export function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * An input or a select.
 * @param {string} id
 */
export function controlById(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/**
 * Runs the action for each key that is pressed without a modifier, outside any form control.
 * @param {HTMLElement} target
 * @param {Record<string, () => void>} actions
 */
export function onKeys(target, actions) {
  target.addEventListener("keydown", (event) => {
    const origin = /** @type {Element} */ (event.target);
    const isTyped = origin.matches("input, select") && origin !== target && event.key !== "Escape";
    if (isTyped || event.ctrlKey || event.metaKey || event.altKey) return;
    if (!Object.hasOwn(actions, event.key) || origin.closest("dialog")) return;
    event.preventDefault();
    event.stopPropagation();
    actions[event.key]();
  });
}

/**
 * @param {Record<string, string>} attributes
 * @param {string} text
 * @param {() => void} onClick
 */
export function button(attributes, text, onClick) {
  const made = element("button", attributes, text);
  made.addEventListener("click", onClick);
  return made;
}

/** @param {string} colour */
export function swatch(colour) {
  return element("i", { class: "swatch", style: `background: ${colour}` });
}

/**
 * @param {string} id
 * @param {string[][]} entries Names with their colours.
 */
export function showLegend(id, entries) {
  byId(id).replaceChildren(...entries.flatMap(([name, colour]) => [swatch(colour), name]));
}
