/* Where the work went, as a bar and its parts. */

import {element, fill} from "./dom.js";
import {duration, percent} from "./format.js";

const LABELS = new Map([
  ["no_work", "No work"],
  ["elsewhere", "At another controller"],
  ["dead_jobs", "On dead jobs"],
  ["unproved", "Claimed, not proved"],
  ["unjudged", "Proved, no verdict yet"],
]);

/**
 * @param {string} name of its part
 * @param {number} share of the width
 */
function slice(name, share) {
  const made = element("i", name);
  made.style.width = `${(100 * share).toFixed(2)}%`;
  return made;
}

/**
 * @param {HTMLElement} parent
 * @param {import("./api.js").Losses[]} report of the farm or one rig: a row, or none
 */
export function showLosses(parent, [row]) {
  if (!row) {
    fill(parent, [element("p", "quiet", "No GPU time is booked in this period yet.")]);
    return;
  }
  const total = Number(row.total_ms);
  const parts = Object.entries(row)
    .map(([key, value]) => ({name: key.replace(/_ms$/, ""), ms: Number(value)}))
    .filter(({name, ms}) => name !== "total" && ms > 0)
    .sort((a, b) => Number(b.name === "accepted") - Number(a.name === "accepted") || b.ms - a.ms);
  const slices = parts.map(({name, ms}) => slice(name, ms / total));
  // Losses are slivers of the whole, so each is drawn again beside the largest of them.
  const largest = Math.max(0, ...parts.filter(({name}) => name !== "accepted").map(({ms}) => ms));
  const time = (/** @type {number} */ ms) => duration(ms / 1000, "h");
  const lines = parts.map(({name, ms}) => element("tr", "",
    element("td", `mark part ${name}`, LABELS.get(name) || name[0].toUpperCase() + name.slice(1)),
    element("td", "scale", name === "accepted" ? "" : slice(name, ms / largest)),
    element("td", "number quiet", time(ms)), element("td", "number", percent(ms, total))));
  const sum = element("tr", "quiet", element("td", "", "All GPU time"), element("td", ""),
    element("td", "number", time(total)), element("td", ""));
  fill(parent, [element("div", "bar", ...slices), element("table", "parts", ...lines, sum)]);
}
