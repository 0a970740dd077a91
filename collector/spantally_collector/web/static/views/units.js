// What a run, a session or any other unit costs.
import { apiUrl } from "../core/api.js";
import { useData } from "../core/data.js";
import { count, money, sum } from "../core/format.js";
import { html } from "../core/html.js";
import { behind, dimensionsOf, groupsOf, resolve, selectionOf } from "../core/selection.js";
import { Card, Change, Figure, Figures, Loaded, NoCalls } from "../parts/blocks.js";
import { Compare, GroupBy, Select, choose } from "../parts/fields.js";
import { More, Table, keyBy, nameColumns, numberColumn } from "../parts/table.js";
import { Toolbar } from "../parts/toolbar.js";

const USUAL_ROWS = 25;

const nounOf = (per) => (per === "run_id" ? "run" : per);

async function loadUnits(api, selection, by, per, top, compares) {
  const { query, compare } = await resolve(api, selection);
  const breakdown = await api.get("breakdown", { ...query, by: by.join(), per, top, compare: compares && compare });
  return { ...breakdown, csv: apiUrl("report", { ...query, by: by.join(), per, format: "csv", bom: "true" }) };
}

function Totals({ total, earlier, per }) {
  const before = earlier?.find((row) => row.currency === total.currency);
  const figure = (name, field, format, note) => {
    const isKnown = total[field] !== null;
    const change = earlier && isKnown && html`<${Change} now=${total[field]} before=${before?.[field]} />`;
    const value = isKnown ? format(total[field], total.currency) : "no data";
    return html`<${Figure} name=${name} value=${value} to=${{ view: "spend", by: per }} change=${change}>${note}<//>`;
  };
  const without =
    Number(total.cost_without_unit) > 0 && `${money(total.cost_without_unit, total.currency)} has no ${nounOf(per)}`;
  return html`
    <${Figures}>
      ${figure(`Mean cost per ${nounOf(per)}`, "cost_per_unit", money)}
      ${figure("Median", "cost_p50", money, "half cost less than this")}
      ${figure("95th percentile", "cost_p95", money, "one in twenty costs more")}
      ${figure("Units", "units", count, without)}
    <//>
  `;
}

function Report({ data: { by, per, rows, totals, earlier_totals: earlier, csv }, about, state }) {
  if (!totals.length) {
    return html`<${NoCalls} />`;
  }
  const toUnits = { to: (row) => ({ view: "spend", ...behind(row, by, state), by: per }) };
  const columns = [
    ...nameColumns(by, state, about),
    numberColumn("Mean", "cost_per_unit", money, toUnits),
    numberColumn("Median", "cost_p50", money, toUnits),
    numberColumn("95th percentile", "cost_p95", money, toUnits),
    numberColumn("Units", "units", count, { ...toUnits, isTabStop: true }),
    numberColumn("Cost", "cost", money, toUnits),
  ];
  const title = `Cost per ${nounOf(per)}, by ${by.join(" and ")}`;
  const isCut = sum(rows, (row) => row.calls) < sum(totals, (row) => row.calls);
  return html`
    ${totals.map((total) => html`<${Totals} key=${total.currency} total=${total} earlier=${earlier} per=${per} />`)}
    <${Card} title=${title} aside=${html`<a href=${csv} download="">Download CSV</a>`}>
      <${Table} label=${title} columns=${columns} rows=${rows} keyOf=${keyBy(by)} />
      ${isCut && html`<${More} shown=${rows.length} />`}
    <//>
  `;
}

export function Units({ about, state }) {
  const by = groupsOf(about, state);
  const per = state.per ?? "run_id";
  const units = useData(loadUnits, selectionOf(state), by, per, state.top ?? USUAL_ROWS, Boolean(state.compare));
  return html`
    <${Toolbar} title="Unit costs" about=${about} state=${state} showsEarlier=${state.compare}>
      <div class="fields">
        <${Select} label="Cost per" options=${dimensionsOf(about)} value=${per} onChoose=${(name) => choose({ per: name })} />
        <${GroupBy} options=${about.dimensions} value=${by[0]} />
      </div>
      <${Compare} state=${state} />
    <//>
    <${Loaded} from=${units}>${(data) => html`<${Report} data=${data} about=${about} state=${state} />`}<//>
  `;
}
