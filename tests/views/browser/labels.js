import assert from "node:assert/strict";
import { read } from "./reader.js";

await read(async (reader, page) => {
  assert.deepEqual(await reader.functions(), [
    "std::map<…>::operator[](…)",
    "bool ns::operator<<(…) const",
    "<alloc::vec::Vec<…> as core::ops::drop::Drop>::drop",
    "</script><b>and a tail that makes this name a long one",
  ]);
  await page.fill("#search", "Wide");
  await reader.press("Enter");
  const whole = "bool ns::operator<<(ns::Stream<ns::Wide>&, void (*)(int)) const";
  assert.equal(await reader.text("#detail-name"), whole);
});
