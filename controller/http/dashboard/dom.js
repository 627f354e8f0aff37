/* Makes the page's elements. A string is always a text node, so no name can become markup. */

/** @typedef {Node | string} Child */

/**
 * @param {string} tag
 * @param {string} classes
 * @param {...Child} children
 */
export function element(tag, classes, ...children) {
  const made = document.createElement(tag);
  if (classes) made.className = classes;
  made.append(...children);
  return made;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {...Child} children
 */
export function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id of an input or a select */
export function field(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/**
 * Replaces only the children that differ, so that focus and selected text outlast an update.
 * @param {Element} parent
 * @param {Node[]} children
 */
export function fill(parent, children) {
  children.forEach((child, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(child);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
  });
  while (parent.childNodes.length > children.length) parent.childNodes[children.length].remove();
}

/**
 * @param {Element} parent
 * @param {string} text
 */
export function say(parent, text) {
  if (parent.textContent !== text) parent.textContent = text;
}

/**
 * @param {string} name of the rig that it opens
 * @param {...Child} children
 */
export function rigLink(name, ...children) {
  const link = element("a", "", ...children);
  link.setAttribute("href", `#${new URLSearchParams({rig: name})}`);
  return link;
}
