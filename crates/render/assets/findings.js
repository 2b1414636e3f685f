// What `opreport --explain` finds in the page's samples. Each finding is a link to its view.

import { addressOf } from "./address.js";
import { explanation, hasStacks } from "./data.js";
import { byId, element } from "./dom.js";
import { rangeChoice } from "./moments.js";
import { eventKeys, frameKey } from "./names.js";
import { OPENING, SELECTION, choose, differing, state, watch } from "./state.js";

/**
 * @param {import("./data.js").Finding} finding
 * @returns {import("./state.js").Choices}
 */
function viewOf({ event, labels, seconds, frame, by }) {
  const values = Object.entries(labels).map(([key, only]) => [`only.${key}`, only]);
  return {
    ...Object.fromEntries(values),
    ...(event !== null && { event: eventKeys[event] }),
    ...(hasStacks && { overview: by === "call" ? "traced" : "flame" }),
    ...(seconds && { range: rangeChoice(seconds) }),
    ...(frame !== null && { selected: frameKey(frame) }),
  };
}

export function setUpFindings() {
  if (!explanation) return [byId("findings"), byId("show-findings")].forEach((one) => one.remove());
  const items = explanation.findings.map((finding) => {
    const view = viewOf(finding);
    const title = element("b", {}, finding.title);
    const link = element("a", { href: addressOf(view) }, title, `: ${finding.text}`);
    watch([...SELECTION, "selected"], () => {
      const others = differing(state, { ...OPENING, ...view });
      const isOpen = !others.some((choice) => choice === "selected" || SELECTION.includes(choice));
      link.ariaCurrent = String(isOpen);
    });
    return element("li", {}, link);
  });
  byId("finding-list").append(
    element("p", {}, explanation.summary),
    element("ol", {}, ...items),
    ...explanation.not_shown.map((text) => element("p", { class: "quiet" }, `Not shown: ${text}`)),
  );
  byId("show-findings").addEventListener("click", toggleFindings);
  watch(["findings"], () => {
    byId("show-findings").ariaPressed = String(state.findings === "shown");
    document.body.classList.toggle("with-findings", state.findings === "shown");
  });
}

export function toggleFindings() {
  if (explanation) choose({ findings: state.findings === "shown" ? "hidden" : "shown" });
}
