import assert from "node:assert/strict";
import { read } from "./reader.js";

await read(async (reader, page) => {
  assert.deepEqual(await reader.table("Functions"), [
    "70.00%|70|70.00%|70|py::hot|7.jo",
    "20.00%|20|90.00%|90|py::down|7.jo",
  ]);
  assert.equal(await reader.text("#detail-name"), "py::hot");
  await page.selectOption("#language", "all");
  assert.match((await reader.table("Functions"))[0], /^90\.00%\|90\|.*\|eval\|python$/);
});
