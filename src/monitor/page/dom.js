// Builds and updates elements. Names and SQL only ever become text nodes.

export const byId = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat().filter((child) => child !== null && child !== false));
  return element;
}

export const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes) => fill(document.createElementNS(byId("edges").namespaceURI, tag), attributes, []);

// Changes only what differs, so that focus, selection and a click under way survive.
export function patch(parent, wanted) {
  wanted.forEach((next, index) => {
    const old = parent.childNodes[index];
    if (!old) return parent.append(next);
    if (old.nodeName !== next.nodeName) return old.replaceWith(next);
    if (old.nodeType === Node.TEXT_NODE) {
      if (old.data !== next.data) old.data = next.data;
      return;
    }
    for (const name of old.getAttributeNames()) if (!next.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of next.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    patch(old, [...next.childNodes]);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

export const figure = (name, value) => html("div", {}, html("dt", {}, name), html("dd", {}, value));
export const badge = (state) => html("span", { class: `badge ${state}` }, state);
export const failure = (message) => message !== null && html("p", { class: "failure" }, message);
export const link = (relation) => html("a", { href: `#${relation.id}` }, relation.label);
export const orElse = (nodes, hint) => (nodes.length > 0 ? nodes : [html("p", { class: "hint" }, hint)]);
