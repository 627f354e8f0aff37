/* The controller's routes, and asking them again and again. docs/api.md describes the fields. */

/**
 * @typedef {Record<string, number>} Counts
 *
 * @typedef {object} Device What the brief status has of every GPU.
 * @property {string} id
 * @property {string} state
 * @property {string} reason
 * @property {string[]} conditions
 * @property {?string} algorithm
 * @property {?string} unit
 * @property {number} rate_claimed
 * @property {number} rate_verified
 *
 * @typedef {object} Detail What it adds for the rig that is named.
 * @property {string} model
 * @property {string} driver
 * @property {number} memory_bytes
 * @property {?string} pool
 * @property {string} plan
 * @property {number} rate_verified_low
 * @property {number} rate_verified_high
 * @property {?number} slow_detection_seconds
 * @property {?number} rate_last_week
 * @property {?number} rate_of_model
 * @property {Record<string, ?number>} sensors
 * @property {Counts} shares
 *
 * @typedef {object} Rig
 * @property {string} name
 * @property {string} owner
 * @property {boolean} connected
 * @property {boolean} revoked
 * @property {boolean} withholds
 * @property {string} address
 * @property {string} agent_version
 * @property {object[]} applicants
 * @property {Device[]} devices
 *
 * @typedef {object} Pool
 * @property {string} name
 * @property {string} url
 * @property {string} algorithm
 * @property {boolean} healthy
 * @property {boolean} active
 * @property {boolean} recovering
 * @property {boolean} suspended
 * @property {boolean} earns_nothing
 * @property {string} reason
 * @property {number} gpus
 * @property {Counts} shares
 *
 * @typedef {object} Status
 * @property {string} version
 * @property {string} partition
 * @property {number} uptime_seconds
 * @property {Pool[]} pools
 * @property {Rig[]} rigs
 * @property {Counts} shares
 * @property {{alarm: ?string, lost: number, space_low: ?string}} ledger
 * @property {?{alarm: ?string}} postgres
 *
 * @typedef {object} Rates
 * @property {{from: string, to: string}[]} steps
 * @property {{algorithm: string, unit: string, rate_claimed: number[], rate_verified: number[]}[]}
 *     algorithms
 *
 * @typedef {Record<string, string>} Losses
 */

const TOKEN_KEY = "rookery-token";
const PATIENCE_MS = 30000;
/* On a large farm, a page rests so as to take only a tenth of one of the controller's threads. */
const REST_FACTOR = 10;
const MAX_REST_MS = 30000;

export class Unauthorized extends Error {}

/** The token lasts as long as the tab. */
export class Client {
  constructor() {
    this.token = "";
    /** The controller's clock, less this device's. */
    this.skew = 0;
    try {
      this.token = sessionStorage.getItem(TOKEN_KEY) || "";
    } catch (storageIsBlocked) {
      // It is then asked for after each reload.
    }
  }

  /** @param {string} token */
  setToken(token) {
    this.token = token;
    try {
      sessionStorage.setItem(TOKEN_KEY, token);
    } catch (storageIsBlocked) {
      // Likewise.
    }
  }

  /**
   * @param {string} route relative, so that the page also works under a proxy's prefix
   * @param {Record<string, string>} parameters
   * @returns {Promise<any>}
   */
  async get(route, parameters) {
    const patience = new AbortController();
    const timer = setTimeout(() => patience.abort(), PATIENCE_MS);
    // A header is made of bytes, and the configuration's token is in UTF-8.
    const token = String.fromCharCode(...new TextEncoder().encode(this.token));
    try {
      const reply = await fetch(`api/v1/${route}?${new URLSearchParams(parameters)}`, {
        headers: token ? {Authorization: `Bearer ${token}`} : {},
        signal: patience.signal,
      });
      if (reply.status === 401) throw new Unauthorized();
      if (!reply.ok) throw new Error((await reply.text()).slice(0, 300));
      this.skew = Date.parse(reply.headers.get("Date") || "") - Date.now() || 0;
      return await reply.json();
    } finally {
      clearTimeout(timer);
    }
  }
}

/**
 * Asks at intervals while the page is visible, with one request at a time.
 * @template T
 * @param {number} minPause in milliseconds
 * @param {() => Promise<T>} ask
 * @param {(answer: T) => void} show
 * @param {(problem: Error) => void} complain
 * @returns {() => void} asks now, and drops an answer that is still on its way
 */
export function poll(minPause, ask, show, complain) {
  let timer = 0;
  let busy = false;
  let outdated = false;

  /**
   * @param {number} pause
   * @param {() => void} tell
   */
  function finish(pause, tell) {
    busy = false;
    timer = setTimeout(run, outdated ? 0 : pause);
    if (!outdated) tell();
  }

  function run() {
    clearTimeout(timer);
    outdated = busy;
    if (busy || document.hidden) return;
    busy = true;
    const began = performance.now();
    const rest = () => Math.min(REST_FACTOR * (performance.now() - began), MAX_REST_MS);
    ask().then(
      (answer) => finish(Math.max(minPause, rest()), () => show(answer)),
      (problem) => finish(minPause, () => complain(problem)));
  }

  document.addEventListener("visibilitychange", () => busy || run());
  return run;
}
