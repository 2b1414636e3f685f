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
 * A test for names: `/regex/`, or else text that they contain. Case does not matter.
 * @param {string} search
 * @returns {(name: string) => boolean}
 */
export function matcher(search) {
  if (/^\/.+\/$/.test(search)) {
    try {
      const pattern = new RegExp(search.slice(1, -1), "i");
      return (name) => pattern.test(name);
    } catch {
      // A regular expression is often invalid while it is being typed.
    }
  }
  const text = search.toLowerCase();
  return (name) => name.toLowerCase().includes(text);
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
