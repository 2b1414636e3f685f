// The command that prints the rows of the current view.

import { timelines } from "./cells.js";
import { commaList, givenFlag, literal, specificationWords } from "./command-selection.js";
import { spellingsOf, zoomFlags } from "./command-selection.js";
import { functionCosts, showsAmounts } from "./costs.js";
import { frames, hasStacks, imageOf, imageOfFrame, images, isComparison } from "./data.js";
import { packedCells, pageCommand, profiles } from "./data.js";
import { byId, controlById } from "./dom.js";
import { matcher } from "./format.js";
import { listedFunctions } from "./functions.js";
import { limitOf } from "./limits.js";
import { imageKeys } from "./names.js";
import { weights } from "./selection.js";
import { state } from "./state.js";

/** A search that finds more functions than this becomes a pattern, if it can. */
const MOST_NAMES_LISTED = 12;

/** Linux takes no argument of over 128 KiB. */
const LONGEST_COMMAND = 130_000;

/** @param {{ total: number }[]} parts */
const sumOfTotals = (parts) => parts.reduce((sum, { total }) => sum + total, 0);

/** `--inclusive` would bring back the samples that `-i`, `-e` or a threshold left out of the page. */
const isCutByFunction =
  ["include-symbols", "exclude-symbols"].some(givenFlag) ||
  timelines.some(
    ({ stackOf, series }, side) =>
      stackOf[0] === 0 || sumOfTotals(series) < sumOfTotals(profiles[side].columns),
  );
const printsTotals = hasStacks && !isCutByFunction;
/** Text would list each version of a compiled method by itself. */
const mergesJit = frames.some(
  ({ kind }, id) => kind === "function" && imageOf(id)?.origin === "jit",
);

export function setUpCommand() {
  byId("show-command").addEventListener("click", showCommand);
  byId("copy-command").addEventListener("click", () => {
    controlById("command-text").select();
    // Without the permission, the text is at least selected.
    navigator.clipboard?.writeText(controlById("command-text").value).catch(() => {});
  });
}

export function showCommand() {
  /** @type {string[]} */
  const notes = [];
  controlById("command-text").value = (state.overview === "traced" ? callsCommand : rowsCommand)(
    notes,
  );
  if (controlById("command-text").value.length > LONGEST_COMMAND) {
    notes.push("It names more than a command can hold: narrow the search.");
  }
  notes.push(
    packedCells.every(({ covered }) => covered)
      ? "Run it where this page was made. Its dates are those of this recording, so it refuses " +
          "any other. After one more recording, this one is session:previous."
      : "Run it where this page was made. The page has no times of samples, so the command cannot tell " +
          "whether a later recording has replaced it.",
  );
  byId("command-notes").textContent = [...new Set(notes)].join(" ");
  /** @type {HTMLDialogElement} */ (byId("command")).showModal();
  controlById("command-text").select();
}

/** @param {string} word As one word of a shell, in which nothing is expanded. */
function quoted(word) {
  if (/^([\w@%+=:,./-]+|[{}])$/.test(word)) return word;
  if (!/\p{Cc}/u.test(word)) return `'${word.replaceAll("'", "'\\''")}'`;
  const code = (/** @type {string} */ sign) => sign.charCodeAt(0).toString(16).padStart(4, "0");
  return `$'${word.replace(/[\p{Cc}'\\]/gu, (sign) => `\\u${code(sign)}`)}'`;
}

/**
 * @param {string[]} flags They take the place of those that the page was made with.
 * @param {string[]} words
 * @param {string[]} dropped Flags of the page's that must not be given.
 */
function opreport(flags, words, dropped = []) {
  const nameOf = (/** @type {string} */ flag) => flag.split("=")[0];
  const replaced = [...flags, ...dropped].map(nameOf);
  const isSplit = frames.some(({ name }) => /^\[.*\+0x/.test(name));
  const given = [...(isSplit ? ["--split-unnamed"] : []), ...pageCommand.flags];
  const kept = given.filter((flag) => !replaced.includes(nameOf(flag)));
  return ["opreport", ...flags, ...kept, ...words].map(quoted).join(" ");
}

/** @param {string[]} notes */
function callsCommand(notes) {
  notes.push("It prints the table of traced calls.");
  const zoom = zoomFlags(notes);
  // Without a zoom whose frames they name, these would list functions.
  const dropped = zoom.length > 0 ? [] : ["--inline", "--split-unnamed"];
  const words = specificationWords({ hasEvent: false });
  return opreport([`--by=${state.rows}`, ...zoom], words, dropped);
}

/** @param {string[]} notes */
function rowsCommand(notes) {
  const names = namesToInclude();
  const flags = [
    ...(showsAmounts() ? ["--changes"] : []),
    printsTotals ? "--inclusive" : "--symbols",
    ...mergeFlag(),
    ...zoomFlags(notes),
    ...(names ? [`--include-symbols=${commaList(names)}`] : []),
    ...(state.image.includes("/") ? ["--long-filenames"] : []),
  ];
  notes.push(`It prints the table of functions${printsTotals ? "" : ", by their own samples"}.`);
  if (showsAmounts()) notes.push("It leaves out those without a clear change.");
  if (names && !printsTotals) notes.push("Its shares are of those functions together.");
  else if (weights().some(({ selected, whole }) => selected < whole)) {
    notes.push("Its shares are of the selection.");
  }
  const tests = isComparison ? [] : rowTests();
  const filter = tests.length > 0 ? ` | awk ${quoted(`!/^[0-9]/ || ${tests.join(" && ")}`)}` : "";
  return opreport(flags, specificationWords({ hasEvent: true })) + filter;
}

/** The page has one row for a function, whichever programs, threads and CPUs ran it. */
function mergeFlag() {
  const hasIds = profiles.some(({ columns }) => columns.some((c) => (c.tgid ?? c.cpu) !== null));
  const hasApps = frames.filter(({ kind }) => kind === "application").length > 1;
  const merged = new Set([
    ...(givenFlag("merge")?.split(",") ?? []),
    ...(hasApps && !pageCommand.flags.includes("--exclude-dependent") ? ["lib"] : []),
    ...(hasIds ? ["cpu", "tgid"] : []),
    ...(mergesJit ? ["jit"] : []),
  ]);
  return merged.size > 0 ? [`--merge=${[...merged].join(",")}`] : [];
}

/** The items of `--include-symbols`, unless all functions are wanted. */
function namesToInclude() {
  const [{ test, text }, all] = [matcher(state.search), functionCosts()];
  // The columns of a comparison are not counts, so there the names also stand for the limits.
  let wanted = isComparison ? listedFunctions() : all.filter(({ id }) => test(frames[id].name));
  if (wanted.length === all.length && !isCutByFunction) return undefined;
  if (!printsTotals) wanted = wanted.filter(({ own }) => own.some(Boolean));
  const names = [...new Set(wanted.flatMap(({ id }) => spellingsOf(id)))];
  if (names.length === 0) return ["(no function)"];
  const isPlain = all.every(({ id }) => test(frames[id].name) === spellingsOf(id).some(test));
  if (!text || names.length <= MOST_NAMES_LISTED || !isPlain || isComparison || isCutByFunction) {
    return names;
  }
  const eitherCase = (/** @type {string} */ letter) => `[${letter}${letter.toUpperCase()}]`;
  return [`*${literal(text).replace(/\p{Ll}/gu, eitherCase)}*`];
}

/** The limits and the image, as awk's conditions on a row. */
function rowTests() {
  const { part, least } = limitOf("Functions");
  const tests = [];
  const column = part === "total" && printsTotals ? "$3" : "$1";
  if (least[0] > 0) tests.push(`${column} >= ${Math.min(least[0], Number.MAX_SAFE_INTEGER)}`);
  // The rows of a single image have no column for it.
  const { test } = matcher(state.search);
  const isInOtherImage = (/** @type {import("./costs.js").Cost} */ { id, own }) =>
    test(frames[id].name) &&
    (printsTotals || own[0] > 0) &&
    imageKeys[imageOfFrame[id]] !== state.image;
  if (state.image !== "" && functionCosts().some(isInOtherImage)) {
    const isJit = mergesJit && images[imageKeys.indexOf(state.image)]?.origin === "jit";
    tests.push(`index($0, ${JSON.stringify(` ${isJit ? "[jit]" : state.image} `)})`);
  }
  return tests;
}
