import assert from "node:assert/strict";
import { read } from "./reader.js";

await read(async (reader) => {
  assert.deepEqual(await reader.table("Functions"), ["100.00%|65,536|100.00%|65,536|recurse|deep"]);
  assert.deepEqual(await reader.table("Calls"), ["100.00%|65,535|recurse|deep"]);
});
