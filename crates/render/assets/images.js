// The tables of applications or groups, and of images, which filter the other panes.

import { costColumns, selfAndTotalColumns, textColumn } from "./columns.js";
import { costsBy } from "./costs.js";
import { NONE, calleesOf, frameOf, frames, hasStacks, imageOfFrame, images } from "./data.js";
import { profiles } from "./data.js";
import { byId, element } from "./dom.js";
import { matcher } from "./format.js";
import { field, limitFields, limitOf, withinLimit } from "./limits.js";
import { imageKeys, stackKeys, stackOfKeys } from "./names.js";
import { NO_SAMPLES, unzoomedWeights, weights } from "./selection.js";
import { SCOPE, choose, state, tableSetting, watch } from "./state.js";
import { Table } from "./table.js";

export function setUpImagePanel() {
  /** The stacks that are only an application, or only a group. */
  const outermost = calleesOf(0).filter((stack) =>
    ["application", "group"].includes(frames[frameOf[stack]].kind),
  );
  const { by } = profiles[0];
  if (by) {
    const tab = byId("overview-tabs").querySelector('[aria-controls="images"]');
    tab?.replaceChildren(`By ${by.key}, and images`);
    const name = (/** @type {number} */ stack) => frames[frameOf[stack]].name;
    setUpOutermost(`By ${by.key}`, outermost, [textColumn("Group", name, "name")], name);
  } else if (outermost.length > 0) {
    const image = (/** @type {number} */ stack) => images[Number(frames[frameOf[stack]].image)];
    const columns = pathColumns("Application", image);
    setUpOutermost("Applications", outermost, columns, (stack) => image(stack).path);
  }
  setUpImages();
}

/**
 * @param {string} title
 * @param {number[]} stacks
 * @param {import("./columns.js").Column[]} names
 * @param {(stack: number) => string} searched
 */
function setUpOutermost(title, stacks, names, searched) {
  const table = new Table(title, [...costColumns("total", "Total"), ...names], {
    open: (stack) => choose({ zoom: stack === stackOfKeys(state.zoom) ? [] : stackKeys(stack) }),
  });
  // Those outside the zoom keep their rows, without figures, so that they can be chosen instead.
  const costs = () =>
    stacks
      .filter((id) => unzoomedWeights().some(({ total }) => total[id] > 0))
      .map((id) => {
        const samples = weights().map(({ total }) => total[id]);
        return { id, own: samples, total: samples };
      });
  addTable(title, table, costs, searched, false);
  watch(["zoom"], () => table.mark(stackOfKeys(state.zoom.slice(0, 1)) || NONE));
}

function setUpImages() {
  const image = (/** @type {number} */ id) => images[id];
  const table = new Table(
    "Images",
    [...selfAndTotalColumns(false), ...pathColumns("Image", image)],
    { open: (id) => choose({ image: imageKeys[id] === state.image ? "" : imageKeys[id] }) },
  );
  const costs = () => costsBy(images.length, (stack) => imageOfFrame[frameOf[stack]]);
  addTable("Images", table, costs, (id) => image(id).path, hasStacks);
  watch(["image"], () => table.mark(imageKeys.indexOf(state.image)));
}

/**
 * @param {string} title
 * @param {(id: number) => import("./data.js").Image} image
 */
function pathColumns(title, image) {
  return [
    textColumn(title, (id) => image(id).name, "name"),
    textColumn("Path", (id) => image(id).path, "quiet"),
  ];
}

/**
 * Adds `table` to the panel, below a search field and limits of its own.
 * @param {string} title
 * @param {Table} table
 * @param {() => import("./costs.js").Cost[]} costs
 * @param {(id: number) => string} searched The text of a row that a search looks at.
 * @param {boolean} hasTotals
 */
function addTable(title, table, costs, searched, hasTotals) {
  const label = `Search ${title.toLowerCase()}`;
  const search = element("input", { type: "search", placeholder: "Search", "aria-label": label });
  const fields = [field(`${title}.search`, search), ...limitFields(title, hasTotals)];
  const limits = element("span", { class: "limits" }, ...fields);
  const bar = element("div", { class: "bar" }, element("h2", {}, title), limits);
  byId("images").append(element("div", { class: "side" }, bar, table.root));
  watch([...SCOPE, "overview", "tables"], () => {
    if (state.overview !== "images") return;
    const { test, problem } = matcher(tableSetting(`${title}.search`));
    const [all, limit] = [costs(), limitOf(title)];
    const cause = all.length > 0 ? "Nothing passes the search and the filters." : NO_SAMPLES;
    const shown = withinLimit(all, limit).filter(({ id }) => test(searched(id)));
    table.show(shown, limit.problem ?? problem ?? cause);
  });
}
