// A month's statement, with its adjustments and its downloads.
import { apiUrl } from "../core/api.js";
import { useData } from "../core/data.js";
import { count, dateTime, exactMoney, exactSum, monthName, plural } from "../core/format.js";
import { html } from "../core/html.js";
import { Link } from "../core/location.js";
import { dimensionsOf, loadPeriod } from "../core/selection.js";
import { Badge, Card, Change, Empty, Figure, Figures, Heading, Loaded, Name, Prose } from "../parts/blocks.js";
import { Compare, GroupBy, Select, choose } from "../parts/fields.js";
import { More, Table, numberColumn } from "../parts/table.js";

const USUAL_ROWS = 100;
const RECENT_MONTHS = 13;
const KINDS = {
  usage: "Usage",
  fixed: "Fixed costs",
  shared: "Shared charges",
  unexplained: "Unexplained",
  adjustment: "Adjustments",
};
// In place of a dimension's value, where no calls have one.
const NO_VALUE = ["(unallocated)", "(all)"];

function monthBefore(month, months = 1) {
  const date = new Date(month);
  date.setUTCMonth(date.getUTCMonth() - months);
  return date.toISOString().slice(0, 7);
}

/** A row's dimensions come before its kind. */
function dimensionsIn([row = { kind: "" }]) {
  const names = Object.keys(row);
  return names.slice(0, names.indexOf("kind"));
}

const keyOf = (row) =>
  JSON.stringify([...dimensionsIn([row]), "kind", "description", "for_month", "reason", "currency"].map((name) => row[name]));
const totalOf = (rows) => exactSum(rows.map((row) => row.amount));
const byCurrency = (rows) => [...Map.groupBy(rows, (row) => row.currency)];

async function loadMonths(api) {
  const [closings, period] = await Promise.all([api.get("statements"), loadPeriod(api, "this", "UTC")]);
  return { closings, present: period.first_day.slice(0, 7) };
}

async function loadStatement(api, month, by, compares) {
  const rows = await api.get("statement", { month, by });
  if (!compares) {
    return { month, by, rows };
  }
  // The month before may have been closed by other dimensions, and then only the totals compare.
  const earlier = await api.withoutNotes().get("statement", { month: monthBefore(month) });
  if (dimensionsIn(earlier).join() !== dimensionsIn(rows).join()) {
    return { month, by, rows, earlier };
  }
  const byKey = new Map(earlier.map((row) => [keyOf(row), row]));
  return { month, by, earlier, rows: rows.map((row) => (row.for_month ? row : { ...row, earlier: byKey.get(keyOf(row)) })) };
}

function Rows({ title, aside, rows, month, ownColumns, state }) {
  const by = dimensionsIn(rows);
  const toSpend = (row) => ({
    view: "spend",
    range: row.for_month ?? month,
    tz: "UTC",
    where: by.filter((name) => !NO_VALUE.includes(row[name])).map((name) => `${name}=${row[name]}`),
  });
  const hasMargin = "margin" in rows[0];
  const columns = [
    ...by.map((name) => ({
      heading: name,
      kind: "name",
      cell: (row) => html`<${Link} to=${toSpend(row)}><${Name} value=${row[name]} /><//>`,
    })),
    !by.length && { heading: "For", kind: "name", cell: (row) => html`<${Link} to=${toSpend(row)}>everyone<//>` },
    numberColumn("Amount", "amount", exactMoney, { to: toSpend }),
    hasMargin && numberColumn("Price", "price", exactMoney),
    hasMargin && numberColumn("Margin", "margin", exactMoney),
    ...ownColumns,
  ];
  const footer = byCurrency(rows).map(([currency, some]) => ({
    heading: "Total",
    cells: { Amount: exactMoney(totalOf(some), currency) },
  }));
  const top = Number(state.top) || USUAL_ROWS;
  const cut = `These are the first ${count(top)} of ${plural(rows.length, "row")}. The downloads have all.`;
  return html`
    <${Card} title=${title} aside=${aside}>
      <${Table} label=${title} columns=${columns} rows=${rows.slice(0, top)} keyOf=${keyOf} footer=${footer} />
      ${rows.length > top && html`<${More} shown=${top}>${cut}<//>`}
    <//>
  `;
}

const CHARGE_COLUMNS = [
  {
    heading: "Kind",
    kind: "text",
    cell: (row) => html`<${Name} value=${row.description ? `${row.kind}: ${row.description}` : row.kind} />`,
  },
  { heading: "Calls", kind: "number", cell: (row) => row.calls !== null && count(row.calls) },
  { heading: "Tokens", kind: "number", cell: (row) => row.tokens !== null && count(row.tokens) },
];
const ADJUSTMENT_COLUMNS = [
  {
    heading: "For",
    kind: "text",
    cell: (row) => html`<${Link} to=${{ month: row.for_month, by: null }}>${monthName(row.for_month)}<//>`,
  },
  { heading: "Reason", kind: "text", cell: (row) => row.reason },
];
const CHARGES = { title: "Charges", ownColumns: CHARGE_COLUMNS };
const ADJUSTMENTS = { title: "Adjustments", aside: "What changed in closed months", ownColumns: ADJUSTMENT_COLUMNS };

function Statement({ data: { month, by, rows, earlier }, state }) {
  if (!rows.length) {
    return html`<${Empty}>${monthName(month)} has no charges.<//>`;
  }
  const charges = rows.filter((row) => !row.for_month);
  const adjustments = rows.filter((row) => row.for_month);
  const figures = ([currency, some]) => {
    const before = earlier && totalOf(earlier.filter((row) => row.currency === currency));
    const change = earlier && html`<${Change} now=${totalOf(some)} before=${before} from=${exactMoney(before, currency)} />`;
    const toSpend = { view: "spend", range: month, tz: "UTC", where: [] };
    const kind = ([name, own]) =>
      html`<${Figure} name=${KINDS[name]} value=${exactMoney(totalOf(own), currency)} to=${name === "usage" && toSpend} />`;
    return html`
      <${Figures} key=${currency}>
        <${Figure} name="Total" value=${exactMoney(totalOf(some), currency)} change=${change} />
        ${[...Map.groupBy(some, (row) => row.kind)].map(kind)}
      <//>
    `;
  };
  const download = (format, text) =>
    html`<a href=${apiUrl("statement", { month, by, format, bom: format === "csv" && "true" })} download="">${text}</a>`;
  return html`
    ${byCurrency(rows).map(figures)}
    <p class="downloads">${download("csv", "Download CSV")} ${download("focus", "Download FOCUS")}</p>
    ${charges.length > 0 && html`<${Rows} ...${CHARGES} rows=${charges} month=${month} state=${state} />`}
    ${adjustments.length > 0 && html`<${Rows} ...${ADJUSTMENTS} rows=${adjustments} month=${month} state=${state} />`}
  `;
}

function State({ closing, month, about, state }) {
  if (!closing) {
    const command = !about.is_bound && html` <code>spantally close ${month}</code> freezes it.`;
    return html`
      <p class="facts"><${Badge} tone="warn">open<//><span>This is a draft from the ledger as it stands.${command}</span></p>
    `;
  }
  const who = closing.closed_by ? ` by ${closing.closed_by}` : "";
  const bills = closing.bills?.length ? `, against ${closing.bills.map((bill) => bill.file).join(", ")}` : "";
  return html`
    <p class="facts">
      <${Badge} tone="good">closed<//>
      <span>Closed on ${dateTime(closing.closed_at, state.tz)} (${state.tz})${who}${bills}.</span>
    </p>
    ${closing.notes?.map((note) => html`<p class="notice"><${Prose} text=${note} /></p>`)}
  `;
}

function Month({ closings, present, about, state }) {
  const month = { this: present, last: monthBefore(present) }[state.month] ?? state.month ?? present;
  const statement = useData(loadStatement, month, state.by, Boolean(state.compare));
  const closed = new Map(closings.filter((closing) => closing.state === "closed").map((closing) => [closing.month, closing]));
  const recent = Array.from({ length: RECENT_MONTHS }, (_, back) => monthBefore(present, back));
  const months = [...new Set([...recent, ...closed.keys()])].sort().reverse();
  const closing = closed.get(month);
  const groups = closing ? [...new Set([...closing.by, "provider"])] : dimensionsOf(about);
  return html`
    <div class="toolbar">
      <${Select}
        label="Month"
        isWide
        options=${months.map((one) => [one, monthName(one) + (closed.has(one) ? " (closed)" : "")])}
        value=${month}
        onChoose=${(one) => choose({ month: one, by: null })}
      />
      <${GroupBy} options=${[["", closing ? "as closed" : "as configured"], ...groups]} value=${state.by ?? ""} />
      <${Compare} state=${state} />
    </div>
    <${State} closing=${closing} month=${month} about=${about} state=${state} />
    <${Loaded} from=${statement}>${(data) => html`<${Statement} data=${data} state=${state} />`}<//>
  `;
}

export function Statements({ about, state }) {
  const months = useData(loadMonths);
  return html`
    <${Heading} title="Statements">What each owes for a month. Its days are always in UTC.<//>
    <${Loaded} from=${months}>${(data) => html`<${Month} ...${data} about=${about} state=${state} />`}<//>
  `;
}
