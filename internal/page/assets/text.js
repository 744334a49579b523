// Elements and the formatting of text. Nothing on the page is ever parsed as markup.

const $ = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(key, value);
    else if (value !== undefined && value !== null) element.setAttribute(key, value);
  }
  for (const child of children.flat(3)) if (child) element.append(child);
  return element;
}

// html makes an element. Attributes that are functions become listeners; empty children are left out.
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) => fill(document.createElementNS($("graph").namespaceURI, tag), attributes, children);
const show = (element, ...children) => { element.replaceChildren(); fill(element, {}, children); };
const classes = (flags) => Object.keys(flags).filter((name) => flags[name]).join(" ");
const muted = (...children) => html("span", { class: "muted" }, children);
const link = (click, ...children) => html("button", { class: "link", click }, children);
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

// visible spells out control characters, and those that would reverse or hide the text around them.
function visible(text) {
  return text.replace(/\r\n/g, "\n").replace(/[\0-\x08\x0b-\x1f\x7f-\x9f\u200b\u2028-\u202e\u2066-\u2069\ufeff]/g, (c) => {
    const code = c.charCodeAt(0).toString(16).padStart(2, "0");
    return code.length === 2 ? `\\x${code}` : `\\u${code}`;
  });
}

// head returns the beginning of text, without splitting a surrogate pair.
const head = (text, length) => text.slice(0, /[\ud800-\udbff]/.test(text[length - 1] ?? "") ? length - 1 : length);

// oneLine makes any text fit for a label.
function oneLine(text, length = 200) {
  return visible(head(text, length)).replaceAll("\n", "↵").replaceAll("\t", "⇥") + (text.length > length ? "…" : "");
}

// label isolates a user's text, so that right-to-left writing cannot reorder its neighbours.
const label = (text, length) => html("bdi", {}, oneLine(text, length));

const numberFormat = new Intl.NumberFormat("en-US");
const number = (n) => numberFormat.format(n);
const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

function duration(ns) {
  if (ns >= 60e9) {
    const seconds = Math.round(ns / 1e9), minutes = Math.floor(seconds / 60);
    const text = minutes < 60 ? `${minutes} min ${seconds % 60} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
    return text.replace(/ 0 \w+$/, "");
  }
  const [size, unit] = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]].find(([size]) => ns >= size * 0.9995) ?? [1, ns ? "ns" : "s"];
  return `${Number((ns / size).toPrecision(3))} ${unit}`;
}

function dollars(usd) {
  if (usd > 0 && usd < 1e-6) return "<$0.000001";
  return "$" + usd.toFixed(usd === 0 || usd >= 1 ? 2 : usd >= 0.01 ? 4 : 6);
}

// Each kind has a shape as well as a colour, drawn in a square of 16.
const shapes = new Map([
  ["agent", "M8 1.5a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13z"],
  ["llm", "M8 .5 15.5 8 8 15.5.5 8z"],
  ["tool", "M2 2h12v12H2z"],
  ["retriever", "M2 4c0-4 12-4 12 0v8c0 4-12 4-12 0zM3.5 5v1.4c2 1.5 7 1.5 9 0V5c-2 1.5-7 1.5-9 0z"],
  ["chain", "M1 2.5h9L15 8l-5 5.5H1L5 8z"],
  ["prompt", "M1.5 2h13v9.5H8L4 15v-3.5H1.5z"],
  ["parser", "M.5 2h15L8 15z"],
  ["embedding", "M6 1.5h4V6h4.5v4H10v4.5H6V10H1.5V6H6z"],
  ["mcp", "M4.2 1.5h7.6L15.5 8l-3.7 6.5H4.2L.5 8zM8 5.5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5z"],
]);
const kindsOf = (nodes) => [...shapes.keys()].filter((kind) => nodes.some((node) => node.kind === kind));
const kindClass = (kind) => `kind-${kind}`;
const shape = (kind, attributes) => svg("path", { class: "shape", d: shapes.get(kind), ...attributes });
const glyph = (kind) => svg("svg", { class: `glyph ${kindClass(kind)}`, viewBox: "0 0 16 16", role: "img", "aria-label": kind }, shape(kind));
const nodeLabel = (node) => [glyph(node.kind), label(node.name)];
