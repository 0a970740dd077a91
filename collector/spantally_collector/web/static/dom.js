// Builds elements. Children that are strings become text nodes, so names from telemetry are never markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value || value === 0) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
export const card = (title, ...children) => h("section", {}, title && h("h2", {}, title), children);
export const muted = (...children) => h("p", { class: "muted" }, children);
export const count = (number) => Number(number).toLocaleString("en");
export const short = (number) => Number(number).toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });
export const ratio = (totals) => (totals.measured ? `${(totals.hit_ratio * 100).toFixed(1)}%` : h("span", { class: "muted" }, "no data"));

export function money(amount, currency) {
  const number = Number(amount);
  const digits = number && Math.abs(number) < 0.1 ? { maximumSignificantDigits: 3 } : { minimumFractionDigits: 2, maximumFractionDigits: 2 };
  return `${number.toLocaleString("en", digits)} ${currency}`;
}

export function provenance(totals) {
  const parts = Object.entries(totals.cost_by_provenance ?? {}).map(([name, cost]) => `${name}: ${money(cost, totals.currency)}`);
  return [
    h("span", { class: totals.provenance === "unpriced" ? "badge warn" : "badge", title: parts.join("\n") }, totals.provenance),
    totals.estimated && h("span", { class: "badge warn", title: "Some of this will not be on a vendor's invoice" }, "estimated"),
    totals.sampled_upstream && h("span", { class: "badge warn", title: "Traces were dropped upstream, so this is too low" }, "sampled"),
  ];
}

// A column is a heading, a function from a row to its cell, and whether it holds numbers.
export function table(columns, rows) {
  const cells = (tag, content) => h("tr", {}, columns.map((column) => h(tag, { class: column[2] && "number" }, content(column))));
  const body = rows.map((row) => cells("td", ([, cell]) => cell(row)));
  return h("div", { class: "scroll" }, h("table", {}, h("thead", {}, cells("th", ([heading]) => heading)), h("tbody", {}, body)));
}
