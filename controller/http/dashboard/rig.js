/* One rig's detail. */

import {byId, element, fill} from "./dom.js";
import {count, duration, rate, short} from "./format.js";
import {deviceState, rigState, stateWords} from "./health.js";

/**
 * @typedef {import("./api.js").Rig} Rig
 * @typedef {import("./api.js").Device & import("./api.js").Detail} Device
 */

/** @param {Record<string, ?string>} facts those that are empty are left out */
function factList(facts) {
  return element("dl", "", ...Object.entries(facts).flatMap(([name, text]) =>
    text ? [element("div", "", element("dt", "", name), element("dd", "", text))] : []));
}

const READINGS = [
  ["temperature_celsius", "", "\u00b0C"],
  ["power_watts", "", "W"],
  ["fan_percent", "fan\u00a0", "%"],
  ["core_clock_mhz", "core\u00a0", "MHz"],
  ["memory_clock_mhz", "memory\u00a0", "MHz"],
];

/** @param {Record<string, ?number>} sensors */
function readings(sensors) {
  return READINGS.flatMap(([name, label, unit]) => {
    const value = sensors[name];
    return value === null ? [] : [`${label}${value.toFixed(0)}\u00a0${unit}`];
  }).join(", ");
}

/**
 * @param {Rig} rig
 * @param {Device} device
 */
function describeDevice(rig, device) {
  const state = deviceState(rig, device);
  const measured = device.algorithm && device.rate_verified_high > 0;
  const interval = `${short(device.rate_verified_low)} to ${short(device.rate_verified_high)}`;
  const detection = device.slow_detection_seconds;
  const solutions = Object.entries(device.shares).filter(([, value]) => value > 0)
    .map(([outcome, value]) => `${count(value)}\u00a0${outcome}`);
  /** @param {?number} value */
  const baseline = (value) => value ? rate(value, device.unit) : null;
  const memory = `${(device.memory_bytes / 2 ** 30).toFixed(1)} GiB`;
  const about = [device.model, memory, device.driver, device.plan].filter(Boolean).join(", ");
  return element("section", "device",
    element("div", "legend", element("b", "", device.id),
      element("span", `mark ${state}`, stateWords(state)), element("span", "quiet", about)),
    element("p", "", device.reason),
    factList({
      "Claimed": measured ? rate(device.rate_claimed, device.unit) : null,
      "Proved": measured ? rate(device.rate_verified, device.unit) : null,
      "95% interval": measured ? interval : null,
      "30% loss shows in": detection ? duration(detection) : null,
      "Its last week": baseline(device.rate_last_week),
      "Others of its model": baseline(device.rate_of_model),
      "Sensors": readings(device.sensors),
      "Pool": device.pool && `${device.pool}, ${device.algorithm}`,
      "Solutions": solutions.join(", "),
    }));
}

/** @param {Rig | undefined} rig of a status that was asked for with its name */
export function showRig(rig) {
  if (!rig) {
    fill(byId("rig-detail"), [element("p", "quiet", "No rig has this name.")]);
    return;
  }
  const facts = factList({
    State: rig.connected ? "connected" : rigState(rig),
    Owner: rig.owner,
    Address: rig.address,
    Agent: rig.agent_version,
  });
  fill(byId("rig-detail"),
    [facts, ...rig.devices.map((device) => describeDevice(rig, /** @type {Device} */ (device)))]);
}
