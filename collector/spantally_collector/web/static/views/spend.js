// Who spent what, and when.
import { apiUrl } from "../core/api.js";
import { useData } from "../core/data.js";
import { compact, count, money, percent, sum } from "../core/format.js";
import { html } from "../core/html.js";
import { Link } from "../core/location.js";
import { TIME_UNITS, behind, groupsOf, narrowed, resolve, selectionOf } from "../core/selection.js";
import { Bars } from "../parts/bars.js";
import { Card, Change, Figure, Figures, Loaded, Meter, NoCalls, Provenance } from "../parts/blocks.js";
import { Compare, Select, choose } from "../parts/fields.js";
import { RunTable, loadRuns } from "../parts/run_table.js";
import { More, Table, keyBy, nameColumns, numberColumn } from "../parts/table.js";
import { Toolbar } from "../parts/toolbar.js";

const USUAL_ROWS = 25;
const USUAL_TIMES = 400; // a list of days should have no gaps
const RUNS = 5;

async function loadSpend(api, selection, by, top, compares) {
  const { query, compare } = await resolve(api, selection);
  const [breakdown, charts] = await Promise.all([
    api.get("breakdown", { ...query, by: by.join(), top, compare: compares && compare }),
    api.withoutNotes().get("timeline", { ...query, by: by.find((name) => !TIME_UNITS.includes(name)) }),
  ]);
  return { ...breakdown, charts, csv: apiUrl("report", { ...query, by: by.join(), format: "csv", bom: "true" }) };
}

const tokensOf = (row) => row.input_tokens + row.output_tokens;

/** Of the currency with the most input, since ratios cannot be added. */
function measuredOf(totals) {
  return totals.filter((row) => row.measured).toSorted((one, other) => other.input_tokens - one.input_tokens)[0];
}

function MoneyFigure({ name, field, row, earlier, about, children }) {
  const before = earlier?.find((other) => other.currency === row.currency)?.[field] ?? 0;
  const value = money(row[field], row.currency);
  const change = html`<${Change} now=${row[field]} before=${before} from=${money(before, row.currency)} />`;
  const why = field === "cost" && about.shows_cost && html`. <${Link} to=${{ view: "why" }}>Why?<//>`;
  return html`
    <${Figure} name=${name} value=${value} to=${{ by: "provider,model" }} change=${earlier && [change, why]}>
      ${children}
    <//>
  `;
}

function Totals({ totals, earlier, about, state }) {
  const total = (field) => sum(totals, (row) => row[field]);
  const changeOf = (valueOf, isRatio) =>
    earlier && html`<${Change} now=${valueOf(totals)} before=${valueOf(earlier)} isRatio=${isRatio} />`;
  const some = (field, text, values) => {
    const words = `${count(total(field))} ${text}`;
    return total(field) ? html`<${Link} to=${{ where: narrowed(state.where, values), by: "model" }}>${words}<//>` : words;
  };
  const measured = measuredOf(totals);
  const amounts = (name, field, noteOf) =>
    totals
      .filter((row) => field in row)
      .map((row) => html`<${MoneyFigure} ...${{ name, field, row, earlier, about }} key=${row.currency}>${noteOf(row)}<//>`);
  return html`
    <${Figures}>
      ${amounts("Cost", "cost", (row) => html`<${Provenance} of=${row} />`)}
      ${amounts("Price", "price", (row) => row.margin && `margin ${money(row.margin, row.currency)}`)}
      <${Figure}
        name="Calls"
        value=${count(total("calls"))}
        to=${about.shows_cost ? { view: "runs" } : { by: "run_id" }}
        change=${changeOf((rows) => sum(rows, (row) => row.calls))}
      >
        ${some("failed_calls", "failed", { outcome: "error" })}
        ${about.shows_cost && [", ", some("unpriced_calls", "unpriced", { provenance: "unpriced" })]}
      <//>
      <${Figure}
        name="Tokens"
        value=${compact(sum(totals, tokensOf))}
        to=${{ by: "model" }}
        change=${changeOf((rows) => sum(rows, tokensOf))}
      >
        ${compact(total("input_tokens"))} in, ${compact(total("output_tokens"))} out
      <//>
      <${Figure}
        name="Cache hit ratio"
        value=${measured ? percent(measured.hit_ratio) : "no data"}
        to=${measured && { by: "agent,model" }}
        change=${measured && changeOf((rows) => measuredOf(rows)?.hit_ratio, true)}
      >
        ${totals.length > 1 && measured ? `of calls in ${measured.currency}` : "of calls that report it"}
      <//>
    <//>
  `;
}

/** For each currency, what the listed rows leave out, and the total. */
function footerOf(rows, totals, [heading, field]) {
  const line = (name, currency, amount, calls) => ({
    heading: name,
    cells: { [heading]: money(amount, currency), Calls: count(calls) },
  });
  const rest = totals.flatMap((total) => {
    const own = rows.filter((row) => row.currency === total.currency);
    const calls = total.calls - sum(own, (row) => row.calls);
    return calls > 0 ? [line("The rest", total.currency, (total[field] - sum(own, (row) => row[field])).toFixed(9), calls)] : [];
  });
  return [...rest, ...totals.map((total) => line("Total", total.currency, total[field], total.calls))];
}

function Breakdown({ data: { by, rows, totals, csv }, about, state }) {
  const main = about.shows_cost ? ["Cost", "cost"] : ["Price", "price"];
  const toSpend = (row) => ({ view: "spend", ...behind(row, by, state) });
  const toRuns = (row) => ({ view: "runs", ...behind(row, by, state) });
  const shareOf = (row) => row[main[1]] / totals.find((total) => total.currency === row.currency)[main[1]] || 0;
  const isSold = about.shows_cost && "price" in totals[0];
  const columns = [
    ...nameColumns(by, state, about),
    numberColumn(...main, money, { to: toSpend }),
    {
      heading: "Share",
      kind: "share",
      cell: (row) => html`<${Meter} share=${shareOf(row)} /><span>${percent(shareOf(row))}</span>`,
    },
    isSold && numberColumn("Price", "price", money, { to: toSpend }),
    isSold && numberColumn("Margin", "margin", money, { to: toSpend }),
    numberColumn("Calls", "calls", count, about.shows_cost ? { to: toRuns, isTabStop: true } : { to: toSpend }),
    numberColumn("Input", "input_tokens", count, { to: toSpend }),
    numberColumn("Output", "output_tokens", count, { to: toSpend }),
    numberColumn("Cache hits", "hit_ratio", percent, { to: toSpend, isRatio: true }),
    about.shows_cost && { heading: "Priced by", kind: "text", cell: (row) => html`<${Provenance} of=${row} />` },
  ];
  const footer = footerOf(rows, totals, main);
  const title = `By ${by.join(" and ")}`;
  return html`
    <${Card} title=${title} aside=${html`<a href=${csv} download="">Download CSV</a>`}>
      <${Table} label=${title} columns=${columns} rows=${rows} keyOf=${keyBy(by)} footer=${footer} />
      ${
        footer.length > totals.length &&
        html`<${More} shown=${rows.length}>These are the ${count(rows.length)} costliest. The CSV has all.<//>`
      }
    <//>
  `;
}

function CostliestRuns({ state }) {
  const runs = useData(loadRuns, selectionOf(state), RUNS);
  const content = ({ costliest, running }) => {
    const more = running.length ? "More, and those still running" : "More runs";
    return (
      costliest.length > 0 &&
      html`
        <${Card} title="Costliest runs" aside=${html`<${Link} to=${{ view: "runs" }}>${more}<//>`}>
          <${RunTable} label="Costliest runs" runs=${costliest} state=${state} />
        <//>
      `
    );
  };
  return html`<${Loaded} from=${runs} hidesNotes>${content}<//>`;
}

function Report({ data, about, state }) {
  if (!data.totals.length) {
    return html`<${NoCalls} />`;
  }
  const chart = (one) => {
    const title = `${about.shows_cost ? "Cost" : "Price"} by ${one.unit}, in ${one.currency}`;
    return html`<${Card} key=${one.currency} title=${title}><${Bars} chart=${one} label=${title} state=${state} /><//>`;
  };
  return html`
    <${Totals} totals=${data.totals} earlier=${data.earlier_totals} about=${about} state=${state} />
    ${data.charts.map(chart)}
    <${Breakdown} data=${data} about=${about} state=${state} />
    ${about.shows_cost && html`<${CostliestRuns} state=${state} />`}
  `;
}

export function Spend({ about, state }) {
  const by = groupsOf(about, state);
  const top = state.top ?? (by.every((name) => TIME_UNITS.includes(name)) ? USUAL_TIMES : USUAL_ROWS);
  const spend = useData(loadSpend, selectionOf(state), by, top, Boolean(state.compare));
  const group = (...names) => choose({ by: names.filter(Boolean).join(), top: null });
  const orNothing = [["", "nothing"], ...about.dimensions];
  return html`
    <${Toolbar} title="Spend" about=${about} state=${state} showsEarlier=${state.compare}>
      <div class="fields">
        <${Select} label="Group by" options=${about.dimensions} value=${by[0]} onChoose=${(name) => group(name, by[1])} />
        <${Select} label="Then by" options=${orNothing} value=${by[1] ?? ""} onChoose=${(name) => group(by[0], name)} />
      </div>
      <${Compare} state=${state} />
    <//>
    <${Loaded} from=${spend}>${(data) => html`<${Report} data=${data} about=${about} state=${state} />`}<//>
  `;
}
