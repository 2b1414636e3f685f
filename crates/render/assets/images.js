// The tables of applications or groups, and of images, which filter the other panes.

import { costColumns, selfAndTotalColumns, textColumn } from "./columns.js";
import { costsBy, weights } from "./costs.js";
import { endOf, frameOf, frames, hasStacks, images, isCode, pathTo, profiles } from "./data.js";
import { byId, element } from "./dom.js";
import { matcher } from "./format.js";
import { field, limitFields } from "./limits.js";
import { NONE, SCOPE, choose, state, watch } from "./state.js";
import { Table } from "./table.js";

export function setUpImagePanel() {
  /** @type {number[]} The stacks that are only an application, or only a group. */
  const outermost = [];
  for (let stack = 1; stack < endOf[0]; stack = endOf[stack]) {
    if (["application", "group"].includes(frames[frameOf[stack]].kind)) outermost.push(stack);
  }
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
    open: (stack) => choose({ zoom: stack === state.zoom ? 0 : stack, image: NONE }),
  });
  const costs = () => {
    const totals = stacks.map((id) => ({ id, total: weights.map(({ total }) => total[id]) }));
    return totals.map((cost) => ({ ...cost, own: cost.total })).filter((c) => c.own.some(Boolean));
  };
  addTable(title, table, costs, searched, false);
  watch(["zoom"], () => table.mark(pathTo(state.zoom)[1] ?? NONE));
}

function setUpImages() {
  const image = (/** @type {number} */ id) => images[id];
  const table = new Table(
    "Images",
    [...selfAndTotalColumns(false), ...pathColumns("Image", image)],
    {
      open: (id) => choose({ image: id === state.image ? NONE : id }),
    },
  );
  const ofFrame = Int32Array.from(frames, ({ image }, id) => (isCode(id) ? Number(image) : NONE));
  const costs = () => costsBy(images.length, (stack) => ofFrame[frameOf[stack]]);
  addTable("Images", table, costs, (id) => image(id).path, hasStacks);
  watch(["image"], () => table.mark(state.image));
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
  const limits = limitFields(title, refresh, hasTotals);
  function refresh() {
    if (state.overview !== "images") return;
    const [{ test, problem }, all] = [matcher(search.value), costs()];
    const passed = limits.apply(all);
    if (typeof passed === "string") return table.show([], passed);
    const cause = all.length > 0 ? "Nothing passes the search and the filters." : undefined;
    const shown = passed.filter(({ id }) => test(searched(id)));
    table.show(shown, problem ?? cause ?? "The selection has no samples.");
  }
  field(`${title}.search`, search, refresh);
  const fields = element("span", { class: "limits" }, search, ...limits.fields);
  const bar = element("div", { class: "bar" }, element("h2", {}, title), fields);
  byId("images").append(element("div", { class: "side" }, bar, table.root));
  watch([...SCOPE, "overview"], refresh);
}
