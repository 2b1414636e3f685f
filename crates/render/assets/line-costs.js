// What the lines of a listing cost in the chosen samples.

import { NONE, packedCells } from "./data.js";
import { weights } from "./selection.js";

/**
 * For each of `lines`, the samples that fell at its addresses, and those in what was called there. A
 * sample counts once however deep its recursion.
 * @param {number} side
 * @param {number[][]} lines The address ids of each line. No id is in two lines.
 * @returns {[number, number][]}
 */
export function costsOfAddresses(side, lines) {
  const { address_stack, fell_at_address } = packedCells[side].sampled_stacks;
  const { parent_distance, address } = packedCells[side].address_stacks;
  const { bySampledStack } = weights()[side];
  // From here on, a stack is an address stack.
  const [own, total] = [0, 1].map(() => new Float64Array(address.length));
  for (let at = 0; at < bySampledStack.length; at++) {
    total[address_stack[at]] += bySampledStack[at];
    if (fell_at_address[at]) own[address_stack[at]] += bySampledStack[at];
  }
  for (let stack = total.length - 1; stack > 0; stack--) {
    total[stack - parent_distance[stack]] += total[stack];
  }

  const lineOf = new Map(lines.flatMap((ids, line) => ids.map((id) => [id, line])));
  /** For each stack, the nearest of its callers whose address is in any line. */
  const listedCaller = new Int32Array(total.length);
  const lineAt = new Int32Array(total.length).fill(NONE);
  /** @type {[number, number][]} */
  const costs = lines.map(() => [0, 0]);
  for (let stack = 1; stack < total.length; stack++) {
    if (total[stack] === 0) continue;
    const caller = stack - parent_distance[stack];
    listedCaller[stack] = lineAt[caller] === NONE ? listedCaller[caller] : caller;
    const line = (lineAt[stack] = lineOf.get(address[stack]) ?? NONE);
    if (line === NONE) continue;
    let outer = listedCaller[stack];
    while (outer > 0 && lineAt[outer] !== line) outer = listedCaller[outer];
    costs[line][0] += own[stack];
    if (outer === 0) costs[line][1] += total[stack] - own[stack];
  }
  return costs;
}
