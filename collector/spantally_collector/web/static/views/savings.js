// Waste in money, by its kind.
import { useData } from "../core/data.js";
import { count, money, plural, sum } from "../core/format.js";
import { html } from "../core/html.js";
import { Link } from "../core/location.js";
import { narrowed, resolve, selectionOf } from "../core/selection.js";
import { Card, Change, Empty, Figure, Figures, Labels, Loaded, Prose } from "../parts/blocks.js";
import { Compare } from "../parts/fields.js";
import { RunLink } from "../parts/run_table.js";
import { Table, numberColumn } from "../parts/table.js";
import { Toolbar } from "../parts/toolbar.js";

// Without a period, the API looks at the last 30 days.
const BEGINNING = "1970-01-01";

const keyOf = (finding) => JSON.stringify([finding.kind, finding.where, finding.currency]);
const totalOf = (findings) => sum(findings, (finding) => finding.amount);

async function loadFindings(api, selection, compares) {
  const { period, query } = await resolve(api, selection);
  const [findings, earlier] = await Promise.all([
    api.get("savings", { ...query, since: query.since ?? BEGINNING }),
    compares &&
      period.earlier &&
      api.withoutNotes().get("savings", { ...query, since: period.earlier.since, until: period.earlier.until }),
  ]);
  if (!earlier) {
    return { findings };
  }
  const byKey = new Map(earlier.map((finding) => [keyOf(finding), finding]));
  return { findings: findings.map((finding) => ({ ...finding, earlier: byKey.get(keyOf(finding)) })), earlier };
}

function Kind({ findings, state }) {
  const [{ title, assumption, advice }] = findings;
  const toSpend = (finding) => ({ view: "spend", where: narrowed(state.where, finding.where) });
  const place = (finding) => (Object.keys(finding.where).length ? html`<${Labels} values=${finding.where} />` : "All calls");
  const columns = [
    { heading: "Where", kind: "labels", cell: (finding) => html`<${Link} to=${toSpend(finding)}>${place(finding)}<//>` },
    numberColumn("Could save", "amount", money, { to: toSpend }),
    numberColumn("Calls", "calls", count, { to: (finding) => ({ ...toSpend(finding), view: "runs" }) }),
    { heading: "Example run", kind: "number", cell: (finding) => finding.run_id && html`<${RunLink} id=${finding.run_id} />` },
  ];
  const totals = [...Map.groupBy(findings, (finding) => finding.currency)].map(([currency, some]) =>
    money(totalOf(some), currency),
  );
  return html`
    <${Card} title=${title} aside=${html`<span class="amount">${totals.join(" + ")}</span>`}>
      <dl class="pairs">
        <dt>To do</dt>
        <dd><${Prose} text=${advice} /></dd>
        <dt>Assumes</dt>
        <dd><${Prose} text=${assumption} /></dd>
      </dl>
      <${Table} label=${title} columns=${columns} rows=${findings} keyOf=${keyOf} />
    <//>
  `;
}

function Findings({ findings, earlier, state }) {
  if (!findings.length) {
    return html`<${Empty}>No waste was found in this period.<//>`;
  }
  const figure = ([currency, some]) => {
    const before = earlier && totalOf(earlier.filter((finding) => finding.currency === currency));
    const change = earlier && html`<${Change} now=${totalOf(some)} before=${before} from=${money(before, currency)} />`;
    return html`
      <${Figure} name="Could be saved, at most" value=${money(totalOf(some), currency)} change=${change}>
        in ${plural(some.length, "finding")}. No amount is in two of them.
      <//>
    `;
  };
  const kinds = [...Map.groupBy(findings, (finding) => finding.kind)].sort(([, one], [, other]) => totalOf(other) - totalOf(one));
  return html`
    <${Figures}>${[...Map.groupBy(findings, (finding) => finding.currency)].map(figure)}<//>
    ${kinds.map(([kind, some]) => html`<${Kind} key=${kind} findings=${some} state=${state} />`)}
  `;
}

export function Savings({ about, state }) {
  const found = useData(loadFindings, selectionOf(state), Boolean(state.compare));
  return html`
    <${Toolbar} title="Savings" about=${about} state=${state} showsEarlier=${state.compare}><${Compare} state=${state} /><//>
    <${Loaded} from=${found}>${(data) => html`<${Findings} ...${data} state=${state} />`}<//>
  `;
}
