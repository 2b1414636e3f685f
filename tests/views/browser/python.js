import assert from "node:assert/strict";
import { read } from "./reader.js";

await read(async (reader) => {
  assert.deepEqual(await reader.table("Functions"), [
    "70.00%|70|70.00%|70|hot|a.py",
    "20.00%|20|90.00%|90|down|a.py",
    "10.00%|10|10.00%|10|main|python",
  ]);
  assert.equal(await reader.text("#detail-name"), "hot");
});
