/* What the status means: each thing's state in one word, and the farm's sums. */

/**
 * @typedef {import("./api.js").Device} Device
 * @typedef {import("./api.js").Rig} Rig
 * @typedef {{unit: string, claimed: number, proved: number}} RateSum
 */

/** Worst first. Those before "idle" call for the operator. */
export const STATES = [
  "quarantined", "set_aside", "hung", "failed", "missing", "hot", "dodging", "slow", "behind",
  "offline", "idle", "paused", "starting", "mining", "disabled", "revoked"];

/** What the states that stand for a GPU's conditions mean. */
export const CONDITIONS = new Map([
  ["dodging", "the owner's fee seems to be cheated; see the log"],
  ["slow", "fewer solutions than the claimed rate should give"],
  ["behind", "slower than in the last week, or than others of the model"],
]);

/** @param {string} state */
export function stateWords(state) {
  return state.replace("_", " ");
}

/** @param {string} state */
export function isTrouble(state) {
  return STATES.indexOf(state) < STATES.indexOf("idle");
}

/**
 * @param {Rig} rig
 * @param {Device} device
 */
export function deviceState(rig, device) {
  if (rig.revoked) return "revoked";
  if (device.state === "mining" && device.conditions.includes("dodges_fee")) return "dodging";
  if (device.state === "mining" && device.conditions.includes("slow")) return "slow";
  if (device.conditions.some((name) => name.startsWith("below_"))) return "behind";
  return STATES.includes(device.state) ? device.state : "idle";
}

/**
 * That of its worst GPU.
 * @param {Rig} rig
 */
export function rigState(rig) {
  if (rig.revoked) return "revoked";
  if (!rig.connected) return "offline";
  const states = rig.devices.map((device) => deviceState(rig, device));
  return STATES.find((state) => states.includes(state)) || "idle";
}

/** @param {import("./api.js").Pool} pool */
export function poolState(pool) {
  if (pool.active) return "active";
  if (pool.recovering) return "recovering";
  if (pool.suspended) return "suspended";
  return pool.healthy ? "ready" : "down";
}

/**
 * @param {Rig[]} rigs
 * @returns {Map<string, {rig: Rig, device: Device}[]>} in the order of STATES, without empty ones
 */
export function devicesByState(rigs) {
  const all = rigs.flatMap((rig) =>
    rig.devices.map((device) => ({rig, device, state: deviceState(rig, device)})));
  const groups = new Map();
  for (const state of STATES) {
    const members = all.filter((each) => each.state === state);
    if (members.length > 0) groups.set(state, members);
  }
  return groups;
}

/**
 * @param {Rig[]} rigs
 * @returns {Map<string, RateSum>} by algorithm
 */
export function rateSums(rigs) {
  const sums = new Map();
  for (const device of rigs.flatMap((rig) => rig.devices)) {
    if (!device.algorithm) continue;
    const sum = sums.get(device.algorithm) || {unit: device.unit, claimed: 0, proved: 0};
    sum.claimed = Math.min(sum.claimed + device.rate_claimed, Number.MAX_SAFE_INTEGER);
    sum.proved += device.rate_verified;
    sums.set(device.algorithm, sum);
  }
  return sums;
}
