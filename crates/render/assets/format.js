// Numbers and searches as people read and type them.

const INTEGERS = new Intl.NumberFormat("en");

/** @param {number} number */
export function formatCount(number) {
  return INTEGERS.format(number);
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function formatMany(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} share */
export function formatShare(share) {
  return share > 0 && share < 0.00005 ? "<0.01%" : `${(100 * share).toFixed(2)}%`;
}

/**
 * Formats an amount with three digits, in a unit that grows in steps of a thousand.
 * @param {number} amount
 * @param {"nanoseconds" | "events"} unit
 */
export function formatAmount(amount, unit) {
  const units = unit === "events" ? ["", " k", " M", " G", " T"] : [" ns", " µs", " ms", " s"];
  let step = 0;
  while (step < units.length - 1 && amount >= 999.5 * 1000 ** step) step++;
  const scaled = amount / 1000 ** step;
  return (step === 0 || scaled >= 99.95 ? scaled.toFixed(0) : scaled.toPrecision(3)) + units[step];
}

/**
 * Reads a search: `/regex/`, perhaps with an `i` after it, or else text that names contain. Case
 * does not matter.
 * @param {string} typed
 * @returns {{ test: (name: string) => boolean, text?: string, problem?: string }}
 */
export function matcher(typed) {
  const search = typed.trim();
  if (search === "") return { test: () => true };
  const source = /^\/(.+)\/i?$/.exec(search)?.[1];
  if (source === undefined) {
    const text = search.toLowerCase();
    const problem = search.startsWith("/") ? "A regular expression needs a last slash." : undefined;
    return { test: (name) => name.toLowerCase().includes(text), text, problem };
  }
  try {
    const pattern = new RegExp(source, "i");
    return { test: (name) => pattern.test(name) };
  } catch (error) {
    const cause = /** @type {Error} */ (error).message.split(": ").at(-1);
    return { test: () => false, problem: `That is no regular expression: ${cause}.` };
  }
}

/**
 * Reads a count such as `1,500` or `1.5k`. Nothing is 0, and anything else NaN.
 * @param {string} text
 */
export function parseCount(text) {
  const [, number, unit] =
    /^(\d*\.?\d*)([kmg]?)$/.exec(text.replace(/[\s,]/g, "").toLowerCase()) ?? [];
  return Number(number) * 1000 ** ["", "k", "m", "g"].indexOf(unit);
}

/**
 * Reads a percentage such as `0.5`, `0,5` or `5%`. Nothing is 0, and anything else NaN.
 * @param {string} text
 */
export function parsePercent(text) {
  return Number(text.replace(",", ".").replace(/%\s*$/, ""));
}

/** A name up to this long is shown whole. */
const SHORT_NAME = 40;

/**
 * A long name without its template arguments and parameters, which would crowd out the rest.
 * @param {string} name
 */
export function abbreviate(name) {
  if (name.length <= SHORT_NAME) return name;
  let [label, copiedUpTo, depth, opened] = ["", 0, 0, 0];
  // Operators are matched only so that their signs do not count as brackets.
  for (const { 0: sign, index } of name.matchAll(/operator(\(\)|[-<>=]+)|->|[<(>)]/g)) {
    if (sign === "<" || sign === "(") {
      // A bracket that follows no name is itself part of the name, as in `<T as Trait>::f`.
      if (depth === 0 && /[ .[{]/.test(name[index - 1] ?? " ")) continue;
      if (depth++ === 0) opened = index;
    } else if (sign.length === 1 && depth > 0 && --depth === 0 && index - opened > 2) {
      label += `${name.slice(copiedUpTo, opened + 1)}…`;
      copiedUpTo = index;
    }
  }
  return label + name.slice(copiedUpTo);
}

/**
 * @template Item
 * @param {Iterable<Item>} items
 * @param {(item: Item) => string} keyOf
 */
export function groupedBy(items, keyOf) {
  /** @type {Map<string, Item[]>} */
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}
