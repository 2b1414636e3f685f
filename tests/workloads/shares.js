// @ts-check
// Spends 50, 30 and 20% of its work in half, third and fifth, if they are not inlined.
//
// Usage: node shares.js MILLISECONDS. It prints its pid. Each function is on one line.
"use strict";

/** @typedef {(x: number, steps: number) => number} Work */

/** @type {Work} */
const half = (x, steps) => { while (steps--) x = Math.imul(x, x) + (x >> 7) | 0; return x; };
/** @type {Work} */
const third = (x, steps) => { while (steps--) x = Math.imul(x, x) + (x >> 7) | 0; return x; };
/** @type {Work} */
const fifth = (x, steps) => { while (steps--) x = Math.imul(x, x) + (x >> 7) | 0; return x; };

let state = 3;

/** @param {number} unit */
function round(unit) {
  state = fifth(third(half(state, 5 * unit), 3 * unit), 2 * unit);
}

console.log(process.pid);
for (let i = 0; i < 20000; i++) round(10);
const deadline = process.cpuUsage().user + Number(process.argv[2]) * 1000;
while (process.cpuUsage().user < deadline) round(20000);
