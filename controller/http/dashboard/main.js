/* Joins the page's parts to the controller's routes. */

import {Client, Unauthorized, poll} from "./api.js";
import {RateChart} from "./chart.js";
import {byId, element, field, fill, say} from "./dom.js";
import {rateSums} from "./health.js";
import {showLosses} from "./losses.js";
import {RigMap} from "./map.js";
import {showOverview} from "./overview.js";
import {showRig} from "./rig.js";

const STATUS_MS = 2000;
const LOSSES_MS = 10000;
const RATES_MS = 60000;

const client = new Client();
const chart = new RateChart();
const map = new RigMap();
const dialog = /** @type {HTMLDialogElement} */ (byId("rig"));

/** The name in the address, so that a rig can be linked to and Back closes it. */
function openRig() {
  return new URLSearchParams(location.hash.slice(1)).get("rig") || "";
}

function range() {
  return field("range").value === "day"
    ? {from: "24h", step: "quarter_hour", label: "Last 24 hours"}
    : {from: "30 days", step: "day", label: "Last 30 days"};
}

/**
 * @param {"live" | "lost" | "idle"} tone
 * @param {string} text
 */
function showLink(tone, text) {
  byId("link").className = `mark ${tone}`;
  say(byId("link"), text);
  document.body.classList.toggle("cut-off", tone === "lost");
  byId("login").hidden = tone !== "idle";
}

async function fetchStatus() {
  const name = openRig();
  return {name, status: await client.get("status", {brief: "1", rig: name})};
}

/** @param {{name: string, status: import("./api.js").Status}} answer with that rig in full */
function showStatus({name, status}) {
  const returned = !byId("link").classList.contains("live");
  showLink("live", "Live");
  byId("farm").hidden = false;
  showOverview(status);
  map.update(status.rigs);
  chart.addSample({time: Date.now() + client.skew, sums: rateSums(status.rigs)});
  if (name && name === openRig()) {
    say(byId("rig-name"), name);
    showRig(status.rigs.find((rig) => rig.name === name));
    if (!dialog.open) dialog.showModal();
  }
  if (returned) askLedger();
}

/** @param {Error} problem */
function showFailure(problem) {
  if (problem instanceof Unauthorized) {
    showLink("idle", "Locked");
    byId("farm").hidden = true;
    if (dialog.open) dialog.close();
    say(byId("refusal"), client.token ? "The controller refused that token." : "");
  } else if (!byId("link").classList.contains("lost")) {
    showLink("lost", `No answer since ${new Date().toTimeString().slice(0, 8)}`);
  }
}

/** @param {Error} problem */
function explain(problem) {
  return `The ledger could not be read: ${problem.message}`;
}

/**
 * @param {string} id
 * @param {() => ?Record<string, string>} narrowing null while there is nothing to ask
 */
function pollLosses(id, narrowing) {
  return poll(LOSSES_MS,
    async () => narrowing() ? client.get("losses", {from: range().from, ...narrowing()}) : null,
    (report) => report && showLosses(byId(id), report),
    (problem) => fill(byId(id), [element("p", "quiet", explain(problem))]));
}

const askStatus = poll(STATUS_MS, fetchStatus, showStatus, showFailure);
const askRates = poll(RATES_MS, () => client.get("rates", {step: range().step}),
  (history) => chart.setHistory(history, ""),
  (problem) => chart.setHistory({steps: [], algorithms: []}, explain(problem)));
const askFarmLosses = pollLosses("losses", () => ({}));
const askRigLosses = pollLosses("rig-losses", () => openRig() ? {rig: openRig()} : null);

function askLedger() {
  say(byId("losses-period"), range().label);
  askRates();
  askFarmLosses();
  askRigLosses();
}

window.addEventListener("hashchange", () => {
  fill(byId("rig-detail"), []);
  fill(byId("rig-losses"), []);
  say(byId("rig-name"), openRig());
  if (openRig() && !dialog.open) dialog.showModal();
  if (!openRig() && dialog.open) dialog.close();
  askStatus();
  askRigLosses();
});
dialog.addEventListener("close", () => {
  if (!dialog.open) history.replaceState(null, "", location.pathname);
});
byId("range").addEventListener("change", askLedger);
byId("filter").addEventListener("input", () => map.filter(field("filter").value));
byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  client.setToken(field("token").value.trim());
  field("token").value = "";
  askStatus();
});
askStatus();
