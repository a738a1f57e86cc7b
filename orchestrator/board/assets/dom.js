/**
 * An element that index.html has.
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @returns {T}
 */
export function part(selector, type) {
  const found = document.querySelector(selector);
  if (!(found instanceof type)) throw new Error(`the page has no ${selector}`);
  return found;
}

/** @param {string} html */
export function parsed(html) {
  return new DOMParser().parseFromString(html, 'text/html').body;
}

/** @param {Node} node */
function identityOf(node) {
  if (!(node instanceof Element)) return node.nodeName;
  const keys = ['data-key', 'data-load', 'name'].map((name) => node.getAttribute(name));
  return [node.nodeName, ...keys].join('\n');
}

/**
 * @param {Element} shown
 * @param {Element} fresh
 */
function updateAttributes(shown, fresh) {
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    // What is unfolded is the reader's to say.
    if (name === 'open' || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
    if (name === 'value' && shown instanceof HTMLInputElement) shown.value = value ?? '';
    if (name === 'selected' && shown instanceof HTMLOptionElement) shown.selected = value !== null;
  }
}

/**
 * Gives `shown` the children of `fresh`, touching only what differs. So the focus, a selection, a half-typed filter and
 * a screen reader's place all outlive an update.
 * @param {Element} shown
 * @param {Element} fresh
 */
export function update(shown, fresh) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const node of [...shown.childNodes].reverse()) {
    const alike = spare.get(identityOf(node)) ?? [];
    alike.push(node);
    spare.set(identityOf(node), alike);
  }
  const wanted = [...fresh.childNodes].map((node) => {
    const kept = spare.get(identityOf(node))?.pop();
    if (kept === undefined || kept.isEqualNode(node)) return kept ?? node;
    if (!(kept instanceof Element && node instanceof Element)) {
      kept.nodeValue = node.nodeValue;
    } else if (!kept.hasAttribute('data-load')) {
      updateAttributes(kept, node);
      update(kept, node);
    }
    return kept;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  let next = shown.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else shown.insertBefore(node, next);
  }
}
