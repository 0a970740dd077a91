// A list of runs.
import { count, dateTime, money, shortId, sum } from "../core/format.js";
import { html } from "../core/html.js";
import { Link } from "../core/location.js";
import { resolve, toRun } from "../core/selection.js";
import { Badge, Name, Provenance } from "./blocks.js";
import { Table } from "./table.js";

export async function loadRuns(api, selection, top) {
  const { query } = await resolve(api, selection);
  return { ...(await api.get("runs", { ...query, top })), top };
}

export function costOf(run) {
  return run.totals.map((totals) => money(totals.cost, totals.currency)).join(" + ");
}

export function RunLink({ id }) {
  const to = toRun(id);
  return html`<${Link} to=${to} title=${id}><code>${to.run ? shortId(id) : html`<${Name} value=${id} />`}</code><//>`;
}

export function Ending({ run }) {
  const tone = { error: "bad", "still running": "busy", "never seen to end": "warn" }[run.ended];
  return html`<${Badge} tone=${tone}>${{ ok: "ended", error: "failed" }[run.ended] ?? run.ended}<//>`;
}

export function RunTable({ label, runs, state }) {
  const names = (heading, field) => ({ heading, kind: "text", cell: (run) => html`<${Name} value=${run[field].join(", ")} />` });
  const toCostliestCall = (run) => ({ ...toRun(run.run), call: "costliest" });
  const columns = [
    { heading: "Run", kind: "name", cell: (run) => html`<${RunLink} id=${run.run} />` },
    {
      heading: "Cost",
      kind: "number",
      cell: (run) => html`<${Link} class="plain" tabindex="-1" to=${toCostliestCall(run)}>${costOf(run)}<//>`,
    },
    { heading: "Calls", kind: "number", cell: (run) => count(sum(run.totals, (totals) => totals.calls)) },
    {
      heading: "Last call",
      kind: "text",
      cell: (run) => html`<time datetime=${run.last_call}>${dateTime(run.last_call, state.tz)}</time>`,
    },
    names("Tenant", "tenant"),
    names("Agent", "agent"),
    { heading: "State", kind: "text", cell: (run) => html`<${Ending} run=${run} />` },
    { heading: "Priced by", kind: "text", cell: (run) => run.totals.map((totals) => html`<${Provenance} of=${totals} />`) },
  ];
  return html`<${Table} label=${label} columns=${columns} rows=${runs} keyOf=${(run) => run.run} />`;
}
