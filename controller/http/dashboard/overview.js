/* The top of the page: the farm's figures, its problems and its pools. */

import {byId, element, fill, rigLink, say} from "./dom.js";
import {count, duration, percent, plural, rate} from "./format.js";
import {
  CONDITIONS, devicesByState, isTrouble, poolState, rateSums, rigState, stateWords,
} from "./health.js";

/**
 * @typedef {import("./api.js").Status} Status
 * @typedef {import("./api.js").Rig} Rig
 * @typedef {import("./dom.js").Child} Child
 * @typedef {ReturnType<typeof devicesByState>} Groups
 */

const MAX_NAMED = 5;

/**
 * @param {string} title
 * @param {string} value
 * @param {string} suffix
 * @param {string} note
 */
function figure(title, value, suffix, note) {
  return element("div", "card", element("p", "quiet", title),
    element("strong", "", value, element("small", "", suffix)), element("p", "quiet", note));
}

/**
 * @param {Status} status
 * @param {Groups} groups
 */
function figures(status, groups) {
  const rates = [...rateSums(status.rigs)].filter(([, sum]) => sum.claimed + sum.proved > 0)
    .map(([algorithm, sum]) => {
      const [value, unit] = rate(sum.proved, sum.unit).split(" ");
      return figure(`Proved, ${algorithm}`, value, ` ${unit}`,
        `${rate(sum.claimed, sum.unit)} claimed`);
    });
  const size = (/** @type {string} */ state) => (groups.get(state) || []).length;
  const rigs = status.rigs.filter((rig) => !rig.revoked);
  const gpus = rigs.reduce((sum, rig) => sum + rig.devices.length, 0);
  const troubled = [...groups.keys()].filter(isTrouble).reduce((sum, key) => sum + size(key), 0);
  const mining = ["mining", ...CONDITIONS.keys()].reduce((sum, key) => sum + size(key), 0);
  const online = rigs.filter((rig) => rig.connected).length;
  const {accepted, rejected, stale, unanswered} = status.shares;
  const judged = accepted + rejected + stale + unanswered;
  return [
    ...rates.length > 0 ? rates : [figure("Proved", "0", "", "nothing is being mined")],
    figure("GPUs mining", count(mining), ` of ${count(gpus)}`,
      `${count(troubled)} in trouble`),
    figure("Rigs online", count(online), ` of ${count(rigs.length)}`,
      `${count(rigs.length - online)} offline`),
    figure("Shares accepted", judged > 0 ? percent(accepted, judged) : "0", "",
      `${count(accepted)} of ${count(judged)}`),
  ];
}

/**
 * One line for all that have the same trouble, as the rigs behind a tripped breaker do.
 * @template {{rig: Rig}} T
 * @param {string} tone
 * @param {string} title
 * @param {T[]} members
 * @param {(member: T) => string} label
 * @param {string} [reason]
 */
function roll(tone, title, members, label, reason) {
  /** @type {Child[]} */
  const names = members.slice(0, MAX_NAMED)
    .flatMap((member, index) => [index > 0 ? ", " : " ", rigLink(member.rig.name, label(member))]);
  if (members.length > MAX_NAMED) names.push(` and ${count(members.length - MAX_NAMED)} more`);
  if (reason) names.push(element("span", "quiet", ` \u2014 ${reason}`));
  return element("li", `mark ${tone}`, element("b", "", `${title}:`), ...names);
}

/**
 * A line for each of the first few reasons, and one for the rest.
 * @param {{rig: Rig, device: import("./api.js").Device}[]} paused
 */
function pauseLines(paused) {
  const reasons = [...new Set(paused.map(({device}) => device.reason))].slice(0, MAX_NAMED);
  return [...reasons, ""].flatMap((reason) => {
    const members = paused.filter(({device}) =>
      reason ? device.reason === reason : !reasons.includes(device.reason));
    return members.length === 0 ? [] : [roll("paused", `${plural(members.length, "GPU")} paused`,
      members, ({rig, device}) => `${rig.name} ${device.id}`, reason)];
  });
}

/**
 * @param {Status} status
 * @param {Groups} groups
 */
function fleetProblems(status, groups) {
  const lines = [];
  for (const [state, all] of groups) {
    const members = state === "idle" ? all.filter(({device}) => device.reason) : all;
    if (state === "paused") lines.push(...pauseLines(all));
    if (members.length === 0 || state === "offline" || !(isTrouble(state) || state === "idle")) {
      continue;
    }
    const {reason} = members[0].device;
    const shared = members.every(({device}) => device.reason === reason);
    const why = CONDITIONS.get(state) || reason;
    lines.push(roll(state, `${plural(members.length, "GPU")} ${stateWords(state)}`, members,
      ({rig, device}) => `${rig.name} ${device.id}`, shared ? why : ""));
  }
  const rigs = status.rigs.map((rig) => ({rig}));
  const offline = rigs.filter(({rig}) => rigState(rig) === "offline");
  const wanted = rigs.filter(({rig}) => rig.applicants.length > 0);
  const withholding = rigs.filter(({rig}) => rig.withholds);
  if (withholding.length > 0) {
    lines.push(roll("failed", `${plural(withholding.length, "rig")} withholding shares`,
      withholding, ({rig}) => rig.name, "too few solutions meet the pool's target"));
  }
  if (offline.length > 0) {
    lines.push(roll("offline", `${plural(offline.length, "rig")} offline`, offline,
      ({rig}) => rig.name));
  }
  if (wanted.length > 0) {
    lines.push(roll("notice", "A new key asks for the name", wanted, ({rig}) => rig.name,
      "see rookeryctl rig list"));
  }
  return lines;
}

/** @param {Status} status */
function controllerProblems({ledger, pools, postgres}) {
  const lines = [];
  if (ledger.alarm) lines.push(["failed", "The ledger is behind:", ledger.alarm]);
  if (ledger.lost > 0) lines.push(["failed", "The ledger has lost", plural(ledger.lost, "row")]);
  if (ledger.space_low) lines.push(["failed", "The ledger is short of room:", ledger.space_low]);
  if (postgres && postgres.alarm) lines.push(["failed", "PostgreSQL is behind:", postgres.alarm]);
  // Hundreds of owners may use one pool, and its outage must not bury the other problems.
  const failing = pools.filter((pool) => ["down", "suspended"].includes(poolState(pool)));
  for (const pool of failing.slice(0, MAX_NAMED)) {
    lines.push([poolState(pool), `Pool ${pool.name} is ${poolState(pool)}:`, pool.reason]);
  }
  if (failing.length > MAX_NAMED) {
    const more = plural(failing.length - MAX_NAMED, "more pool");
    lines.push(["down", `${more} without work:`, "see the table of pools"]);
  }
  for (const pool of pools.filter((each) => each.healthy && each.reason).slice(0, MAX_NAMED)) {
    lines.push(["notice", `Pool ${pool.name}:`, pool.reason]);
  }
  for (const pool of pools.filter((each) => each.active && each.earns_nothing)) {
    lines.push(["notice", "This is only practice:", `the pool ${pool.name} earns nothing`]);
  }
  return lines.map(([tone, title, text]) =>
    element("li", `mark ${tone}`, element("b", "", title), ` ${text}`));
}

/** @param {import("./api.js").Pool[]} pools */
function poolTable(pools) {
  const headings = ["Pool", "State", "Algorithm", "GPUs", "Accepted", "Rejected", "Stale"];
  const classes = ["", "", "wide", "number", "number", "number", "number wide"];
  const rows = pools.map((pool) => {
    const state = poolState(pool);
    const address = element("span", "quiet wide", ` ${pool.url}`);
    const numbers = [pool.gpus, pool.shares.accepted, pool.shares.rejected, pool.shares.stale];
    return element("tr", "",
      element("td", "", element("b", "", pool.name), address,
        element("p", "quiet", pool.earns_nothing ? "earns nothing" : "")),
      element("td", `mark ${state}`, state), element("td", "wide", pool.algorithm),
      ...numbers.map((value, index) => element("td", classes[index + 3], count(value))));
  });
  return element("table", "",
    element("tr", "", ...headings.map((text, index) => element("th", classes[index], text))),
    ...rows);
}

/** @param {Status} status */
export function showOverview(status) {
  const groups = devicesByState(status.rigs);
  const problems = [...controllerProblems(status), ...fleetProblems(status, groups)];
  const partition = status.partition === "1/1" ? "" : `, partition ${status.partition}`;
  say(byId("about"), `${status.version}${partition}, up ${duration(status.uptime_seconds)}`);
  document.title = problems.length > 0 ? `(${problems.length}) Rookery` : "Rookery";
  fill(byId("figures"), figures(status, groups));
  fill(byId("problems"), problems);
  fill(byId("pools"), [poolTable(status.pools)]);
  fill(byId("legend"), [...groups].map(([state, members]) =>
    element("span", `mark ${state}`, `${count(members.length)} ${stateWords(state)}`)));
}
