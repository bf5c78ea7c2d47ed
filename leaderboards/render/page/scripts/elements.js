// Building blocks. Text goes in only as text nodes, so nothing that a user wrote is read as markup.

function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== null) node.setAttribute(name, value);
  }
  fill(node, ...children);
  return node;
}

function fill(node, ...children) {
  node.replaceChildren(...children.flat().filter((child) => child !== null));
}

/** A menu whose choice is its `selectedIndex`. After Back, a browser would put an old choice into it
 * without telling anyone, if `autocomplete` were on. */
function menu(options, chosen, onchange) {
  const node = element("select", { onchange, autocomplete: "off" }, options.map((value) => element("option", { value }, value)));
  node.selectedIndex = chosen;
  return node;
}

function labelled(text, control) {
  control.setAttribute("aria-label", text);
  return element("label", {}, element("span", {}, text), control);
}

const controls = (...children) => element("div", { class: "controls" }, ...children);
const empty = (...children) => element("p", { class: "empty" }, ...children);
const small = (text) => element("small", {}, text);
const notes = (...lines) =>
  element("ul", { class: "notes" }, lines.filter(Boolean).map((line) => element("li", {}, line)));
const average = (values) =>
  values.length ? values.reduce((sum, value) => sum + value) / values.length : null;
const places = (items) => [...items.keys()];

function numberText(value, digits = 3) {
  if (value === null) return "n/a";
  return value.toFixed(digits).replace(/^-(?=[0.]+$)/, "");
}

/** With more digits where three would hide which side of 0 it is on. */
function preciseText(value) {
  if (value === null || value === 0 || Math.abs(value) >= 0.0005) return numberText(value);
  return Math.abs(value) < 1e-6 ? value.toExponential(0) : value.toPrecision(1);
}

const signedText = (value) => (value !== null && value >= 0 ? "+" : "") + preciseText(value);

function intervalText(low, high, text = numberText) {
  return low === null || high === null ? "no interval" : `[${text(low)}, ${text(high)}]`;
}

/** Missing values go last, whichever way the others are sorted. */
function byNumber(one, other, sign) {
  if (one === null || other === null) return (one === null) - (other === null);
  return sign * (one - other);
}
