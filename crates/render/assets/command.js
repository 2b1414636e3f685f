// The opreport command that lists the functions of the current view.

import {
  chosenColumns,
  chosenLabels,
  chosenValues,
  chosenRange,
  tasks,
  timelines,
} from "./cells.js";
import {
  frameOf,
  frames,
  imageOf,
  images,
  isComparison,
  pageCommand,
  pathTo,
  profiles,
} from "./data.js";
import { byId, controlById } from "./dom.js";
import { matcher } from "./format.js";
import { NONE, state } from "./state.js";
import { isLongRun } from "./timeline-canvas.js";

export function setUpCommand() {
  byId("show-command").addEventListener("click", showCommand);
  byId("copy-command").addEventListener("click", () => {
    controlById("command-text").select();
    // Without the permission, the text is at least selected.
    navigator.clipboard?.writeText(controlById("command-text").value).catch(() => {});
  });
}

export function showCommand() {
  const { words, notes } = viewCommand();
  const search = matcher(state.search).grep;
  const grep = search ? ` | grep ${search.map(quoted).join(" ")}` : "";
  controlById("command-text").value = words.map(quoted).join(" ") + grep;
  byId("command-notes").textContent = notes.join(" ");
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

/** @param {string} name As an item of a list of patterns that matches only that name. */
function literal(name) {
  return name.replace(/[*?[]/g, "[$&]").replaceAll("\\", "?").replaceAll(",", "\\,");
}

function viewCommand() {
  const { flags, specification: given } = pageCommand;
  /** @type {Record<string, string>} The words that take the place of any with their tags. */
  const tags = {};
  /** @type {string[]} */
  const notes = [];
  const { events, columns } = profiles[0];
  if (events.length > 1) tags.event = events[state.event].name;
  if (events.filter(({ name }) => name === tags.event).length > 1) {
    tags.count = String(events[state.event].count);
    tags["unit-mask"] = String(events[state.event].unit_mask);
  }
  const column = state.task === NONE ? undefined : columns[chosenColumns(0).indexOf(true)];
  for (const id of /** @type {const} */ (["tgid", "tid", "cpu"])) {
    if (column && column[id] !== null) tags[id] = String(column[id]);
  }
  for (const { key } of chosenLabels()) tags[key] = chosenValues(key).map(literal).join(",");
  const range = chosenRange();
  // Only a date finds the same rotated sessions again.
  if (range && (isLongRun || given.some((word) => /^time:.*(:|\d-)/.test(word)))) {
    const date = (/** @type {number} */ at) => new Date(timelines[0].originMs + 1000 * at);
    tags.time = range.map((seconds) => date(seconds).toISOString()).join("..");
  } else if (range) {
    tags.time = state.range;
  }
  const zoomed = pathTo(state.zoom).map((stack) => frameOf[stack]);
  const app = zoomed.find((frame) => frames[frame].kind === "application");
  if (app !== undefined) tags.image = literal(String(imageOf(app)?.path));
  if (state.image !== NONE) tags["lib-image"] = literal(images[state.image].path);
  if (isComparison) {
    // The sides may have it in different directories.
    for (const tag of ["image", "lib-image"].filter((tag) => tag in tags)) {
      tags[tag] = tags[tag].replace(/.*\//, "*/");
    }
  }
  if (zoomed.length > 1 + Number(app !== undefined)) {
    notes.push("No word selects one stack or group, so it also has the samples outside the zoom.");
  }

  const isReplaced = (/** @type {string} */ word) => Object.hasOwn(tags, word.split(":")[0]);
  const added = Object.entries(tags).map((pair) => pair.join(":"));
  const merged = flags.filter((flag) => flag.startsWith("--merge=")).map((flag) => flag.slice(8));
  if (tasks.length > 0 || isComparison) merged.push("cpu,tgid");
  const words = [
    "opreport",
    isComparison && state.basis === "amount" ? "--changes" : "--symbols",
    ...(frames.some(({ name }) => /^\[.*\+0x/.test(name)) ? ["--split-unnamed"] : []),
    ...flags.filter((flag) => !flag.startsWith("--merge=")),
    ...(merged.length > 0 ? [`--merge=${merged.join(",")}`] : []),
    ...added,
    ...given.filter((word) => !isReplaced(word)),
  ];
  notes.push("Run it where this page was made. Its shares are of the selection.");
  return { words, notes };
}
