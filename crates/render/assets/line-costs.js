// What the lines of a listing cost in the chosen samples.

import { timelines } from "./cells.js";
import { weights } from "./costs.js";
import { endOf, packedCells } from "./data.js";
import { NONE, state } from "./state.js";

/**
 * For each of `groups`, the samples that fell at its places, and those in what these called. A
 * sample counts once however deep its recursion.
 * @param {number} side
 * @param {number[][]} groups Places, of which none is in two groups.
 * @returns {[number, number][]}
 */
export function costsOfPlaces(side, groups) {
  const { ends, sites } = packedCells[side];
  const [{ stackOf }, { byEnd }] = [timelines[side], weights[side]];
  const [own, total] = [0, 1].map(() => new Float64Array(sites.place.length));
  for (let end = 0; end < stackOf.length; end++) {
    if (stackOf[end] < state.zoom || stackOf[end] >= endOf[state.zoom]) continue;
    const code = ends[2 * end + 1];
    total[code >> 1] += byEnd[end];
    own[code >> 1] += (code & 1) * byEnd[end];
  }
  for (let site = total.length - 1; site > 0; site--) total[site - sites.back[site]] += total[site];

  const groupOf = new Map(groups.flatMap((places, group) => places.map((place) => [place, group])));
  /** For each site, the nearest one above it that is in any group. */
  const above = new Int32Array(total.length);
  const groupAt = new Int32Array(total.length).fill(NONE);
  /** @type {[number, number][]} */
  const costs = groups.map(() => [0, 0]);
  for (let site = 1; site < total.length; site++) {
    if (total[site] === 0) continue;
    const caller = site - sites.back[site];
    above[site] = groupAt[caller] === NONE ? above[caller] : caller;
    const group = (groupAt[site] = groupOf.get(sites.place[site]) ?? NONE);
    if (group === NONE) continue;
    let outer = above[site];
    while (outer > 0 && groupAt[outer] !== group) outer = above[outer];
    costs[group][0] += own[site];
    if (outer === 0) costs[group][1] += total[site] - own[site];
  }
  return costs;
}
