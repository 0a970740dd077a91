// Who spent what, and when.
import { chart, MAX_SERIES } from "./chart.js";
import { card, count, h, money, muted, provenance, ratio, short, table } from "./dom.js";
import { api, go, link, state, withValues } from "./state.js";

const RANGES = { "24h": "Last 24 hours", "7d": "Last 7 days", "30d": "Last 30 days", this: "This month", last: "Last month", all: "All time" };
const UNITS = ["hour", "day", "week", "month"];
const MAX_ROWS = 100;

// Ranges start on a local hour or day, so that the first bar is whole.
function period(range) {
  if (range === "all") return {};
  if (!/^\d+[hd]$/.test(range)) return { month: range };
  const start = new Date(), back = parseInt(range) - 1;
  if (range.endsWith("h")) start.setHours(start.getHours() - back, 0, 0, 0);
  else start.setHours(-24 * back, 0, 0, 0);
  return { since: start.toISOString() };
}

function select(label, options, chosen, change) {
  const items = options.map(([value, text]) => h("option", { value: value || "-", selected: value === chosen }, text));
  return h("label", {}, label, h("select", { "aria-label": label, change: (event) => change(event.target.value.replace(/^-$/, "")) }, items));
}

function controls(about, range, by, where) {
  const names = about.dimensions.map((name) => [name, name]);
  const submit = (event) => {
    event.preventDefault();
    const { dimension, value } = event.target.elements;
    go({ where: [...where, `${dimension.value}=${value.value}`] });
  };
  return h("div", { class: "row" },
    select("Period", Object.entries({ [range]: range, ...RANGES }), range, (value) => go({ range: value })),
    select("Group by", names, by[0], (value) => go({ by: [value, ...by.slice(1)].join() })),
    select("then by", [["", "nothing"], ...names], by[1] ?? "", (value) => go({ by: [by[0], value].filter(Boolean).join() })),
    h("form", { submit },
      h("select", { name: "dimension", "aria-label": "Filter on" }, about.dimensions.filter((name) => !UNITS.includes(name)).map((name) => h("option", {}, name))),
      h("input", { name: "value", required: true, size: 12, placeholder: "value", "aria-label": "Filter value" }),
      h("button", {}, "Filter")),
    where.map((filter) => link({ where: where.filter((other) => other !== filter) }, { class: "badge", title: "Remove this filter" }, `${filter} ×`)));
}

function figures(totals) {
  const sum = (field) => totals.reduce((so_far, row) => so_far + row[field], 0);
  const figure = (name, value, note) => h("section", {}, h("div", { class: "muted" }, name), h("div", { class: "figure" }, value), h("div", { class: "muted" }, note));
  const measured = totals.filter((row) => row.measured).sort((one, other) => other.input_tokens - one.input_tokens)[0];
  return h("div", { class: "grid figures" },
    totals.filter((row) => row.cost).map((row) => figure("Cost", money(row.cost, row.currency), provenance(row))),
    totals.filter((row) => row.price).map((row) => figure("Price", money(row.price, row.currency), row.margin && `margin ${money(row.margin, row.currency)}`)),
    figure("Calls", count(sum("calls")), `${count(sum("failed_calls"))} failed${totals[0].cost ? `, ${count(sum("unpriced_calls"))} unpriced` : ""}`),
    figure("Tokens", short(sum("input_tokens") + sum("output_tokens")), `${short(sum("input_tokens"))} in, ${short(sum("output_tokens"))} out`),
    figure("Cache hit ratio", ratio(measured ?? {}), totals.length > 1 && measured ? `of calls in ${measured.currency}` : "of calls that report it"));
}

function breakdown(rows, by, where, query) {
  const named = (name) => (row) => {
    if (name === "run_id") return link({ run: row[name] }, {}, row[name]);
    return UNITS.includes(name) ? row[name] : link({ where: [...new Set([...where, `${name}=${row[name]}`])] }, { title: row[name] }, String(row[name]));
  };
  const counts = { Calls: "calls", Input: "input_tokens", "Cache read": "cache_read_tokens", Output: "output_tokens" };
  const amounts = { Cost: "cost", Price: "price", Margin: "margin" };
  const download = h("a", { href: `api/v1/report?${withValues("", { ...query, by: by.join(), format: "csv" })}`, download: "spend.csv" }, "Download CSV");
  return card(null,
    h("div", { class: "row spread" }, h("h2", {}, `By ${by.join(" and ")}`), download),
    table([
      ...by.map((name) => [name, named(name)]),
      ...Object.entries(amounts).filter(([, field]) => rows[0]?.[field]).map(([heading, field]) => [heading, (row) => money(row[field], row.currency), true]),
      ...Object.entries(counts).map(([heading, field]) => [heading, (row) => count(row[field]), true]),
      ["Hit ratio", ratio, true],
      ...(rows[0]?.cost ? [["Provenance", provenance]] : []),
    ], rows),
    rows.length === MAX_ROWS && muted(`These are the ${MAX_ROWS} costliest. The CSV has all.`));
}

function runs(title, found) {
  return card(title, found.length ? table([
    ["Run", (run) => link({ run: run.run }, {}, h("code", {}, run.run.slice(0, 8)))],
    ["Tenant", (run) => run.tenant.join(", ")],
    ["Calls", (run) => count(run.totals.reduce((calls, row) => calls + row.calls, 0)), true],
    ["Cost", (run) => run.totals.map((row) => money(row.cost, row.currency)).join(" + "), true],
    ["Provenance", (run) => run.totals.map(provenance)],
  ], found) : muted("None."));
}

async function overTime(query, range, dimension, rows, totals) {
  const unit = range.endsWith("h") ? "hour" : range === "all" ? "month" : "day";
  const series = UNITS.includes(dimension) ? [] : [...new Set(rows.map((row) => row[dimension]))].slice(0, MAX_SERIES);
  const named = [...query.where.filter((filter) => !filter.startsWith(`${dimension}=`)), ...series.map((value) => `${dimension}=${value}`)];
  const [whole, parts] = await Promise.all([
    api("report", { ...query, by: unit }),
    series.length ? api("report", { ...query, by: [unit, dimension], where: named }) : [],
  ]);
  return totals.map(({ currency }) => {
    const own = (row) => row.currency === currency;
    return whole.some(own) && card(`${totals[0].cost ? "Cost" : "Price"} by ${unit}, in ${currency}`, chart(whole.filter(own), parts.filter(own), unit, dimension, series));
  });
}

export async function spend(about) {
  const range = state().get("range") ?? "7d", where = state().getAll("where");
  const by = [...new Set((state().get("by") || (about.tenant ? "agent" : "tenant")).split(","))];
  const query = { ...period(range), where, tz: state().get("tz") ?? Intl.DateTimeFormat().resolvedOptions().timeZone };
  const top = controls(about, range, by, where);
  const [totals, rows, found] = await Promise.all([api("report", query), api("report", { ...query, by: by.join(), top: MAX_ROWS }), about.shows_cost && api("runs", query)]);
  if (!totals.length) return [top, card("No calls match", muted("Try ", link({ range: "all", where: [] }, {}, "all time, with no filters"), "."))];
  return [
    top,
    figures(totals),
    await overTime(query, range, by[0], rows, totals),
    breakdown(rows, by, where, query),
    found && h("div", { class: "grid" }, runs("Costliest runs", found.costliest), runs("Still running", found.running)),
    muted(`Days are in ${query.tz}.`, about.is_fleet && " These are the whole fleet's figures."),
  ];
}
