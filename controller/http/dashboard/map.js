/* Every rig as a tile, and every GPU as a cell of it, with the problems first. An update touches
 * only the tiles that have changed, and a large farm's are laid out as they are scrolled to. */

import {byId, element, rigLink, say} from "./dom.js";
import {STATES, deviceState, isTrouble, rigState, stateWords} from "./health.js";

/**
 * @typedef {import("./api.js").Rig} Rig
 * @typedef {{node: HTMLElement, name: string, look: string, rank: number, words: string}} Tile
 */

const TILES_AT_A_TIME = 150;

/* rig2 comes before rig10. */
const NAMES = new Intl.Collator("en", {numeric: true});

/**
 * @param {Tile} tile
 * @param {Rig} rig
 */
function paint(tile, rig) {
  const states = rig.devices.map((device) => deviceState(rig, device));
  const worst = rigState(rig);
  const look = [worst, ...states, rig.owner].join(" ");
  if (look === tile.look) return;
  const alike = states.filter((state) => state === worst).length;
  const summary = (alike < states.length ? `${alike} ` : "") + stateWords(worst);
  tile.look = look;
  // GPUs are idle or starting for moments all the time, which must not shuffle the map.
  tile.rank = STATES.indexOf(isTrouble(worst) || rig.revoked ? worst : "mining");
  tile.words = `${rig.name} ${look}`.toLowerCase();
  tile.node.className = `tile ${worst}${isTrouble(worst) ? " troubled" : ""}`;
  tile.node.replaceChildren(
    element("div", "", element("b", "", rig.name),
      element("span", "quiet", worst === "mining" ? "" : summary)),
    element("div", "cells", ...states.map((state) => element("i", state))));
}

/**
 * Makes these the parent's children. A tile that has changed places moves, and not those it passed.
 * @param {HTMLElement} parent
 * @param {HTMLElement[]} nodes
 */
function arrange(parent, nodes) {
  const wanted = new Set(/** @type {Element[]} */ (nodes));
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const node of nodes) {
    if (next && next !== node && next.nextElementSibling === node) {
      next.remove();
      next = node;
    }
    if (node === next) next = node.nextElementSibling;
    else parent.insertBefore(node, next);
  }
}

export class RigMap {
  constructor() {
    /** @type {Map<string, Tile>} */
    this.tiles = new Map();
    this.terms = [""];
    this.room = TILES_AT_A_TIME;
    this.watcher = new IntersectionObserver((entries) => {
      if (!entries.some((entry) => entry.isIntersecting)) return;
      this.room += TILES_AT_A_TIME;
      this.show();
    }, {rootMargin: "100%"});
  }

  /** @param {Rig[]} rigs */
  update(rigs) {
    const known = this.tiles;
    this.tiles = new Map();
    for (const rig of rigs) {
      const {name} = rig;
      const tile = known.get(name) || {node: rigLink(name), name, look: "", rank: 0, words: ""};
      paint(tile, rig);
      this.tiles.set(name, tile);
    }
    this.show();
  }

  /** @param {string} text words that a rig's name, owner and states must hold between them */
  filter(text) {
    this.terms = text.toLowerCase().split(/\s+/);
    this.room = TILES_AT_A_TIME;
    this.show();
  }

  show() {
    const shown = [...this.tiles.values()]
      .filter((tile) => this.terms.every((term) => tile.words.includes(term)))
      .sort((a, b) => a.rank - b.rank || NAMES.compare(a.name, b.name));
    arrange(byId("map"), shown.slice(0, this.room).map((tile) => tile.node));
    // Observing anew reports once more, in case the end is still in sight.
    this.watcher.disconnect();
    if (shown.length > this.room) this.watcher.observe(byId("map-end"));
    const absence = this.tiles.size > 0 ? "No rig matches." : "No rig has joined yet.";
    say(byId("no-rigs"), shown.length > 0 ? "" : absence);
  }
}
