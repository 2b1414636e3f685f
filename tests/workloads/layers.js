// Works in V8's built-in functions, below a known line of callers.
// Usage: node layers.js MILLISECONDS
'use strict';

/** @param {number} round */
function inner(round) {
    const words = Array.from({ length: 200 }, (_, i) => (i * round).toString(16));
    const counts = new Map();
    for (const word of words.sort((a, b) => a.localeCompare(b))) {
        counts.set(word.replace(/[a-c]/g, '.'), word.length);
    }
    return JSON.stringify([...counts]).length;
}

/** @param {number} round */
function outer(round) {
    return inner(round) + 1;
}

const limit = Number(process.argv[2]) * 1000;
for (let round = 0; process.cpuUsage().user < limit; round++) outer(round);
