// Why spend moved since the period before.
import { useData } from "../core/data.js";
import { count, money, plural, signedMoney } from "../core/format.js";
import { html, joined } from "../core/html.js";
import { Link } from "../core/location.js";
import { narrowed, resolve, selectionOf } from "../core/selection.js";
import { Card, Change, Empty, Figure, Figures, Labels, Loaded, Meter, NoCalls } from "../parts/blocks.js";
import { RunLink } from "../parts/run_table.js";
import { Toolbar } from "../parts/toolbar.js";

// For each part of a change, its name when it adds cost and when it saves some.
const EFFECTS = {
  more_calls: ["More calls", "Fewer calls"],
  larger_calls: ["Larger calls", "Smaller calls"],
  less_cache: ["Less cache", "More cache"],
  price_and_model_mix: ["Price and model mix", "Price and model mix"],
};
const MIN_SHARE = 0.01;

const keyOf = (cause) => JSON.stringify([cause.where, cause.currency]);

async function loadCauses(api, selection) {
  const { period, query, compare } = await resolve(api, selection);
  if (!compare) {
    return null;
  }
  const { earlier } = period;
  const [causes, totals, earlierTotals] = await Promise.all([
    api.get("why", { ...query, compare }),
    api.withoutNotes().get("timeline", query),
    api.withoutNotes().get("timeline", { ...query, since: earlier.since, until: earlier.until }),
  ]);
  return { causes, totals, earlier, earlierTotals };
}

function Totals({ totals, earlierTotals, earlier }) {
  const currencies = new Set([...totals, ...earlierTotals].map((row) => row.currency));
  const toEarlier = { view: "spend", range: earlier.range };
  const figures = (currency) => {
    const [before, now] = [earlierTotals, totals].map((rows) => rows.find((row) => row.currency === currency)?.amount ?? 0);
    return html`
      <${Figure} name="The period before" value=${money(before, currency)} to=${toEarlier} />
      <${Figure} name="This period" value=${money(now, currency)} to=${{ view: "spend" }} />
      <${Figure} name="Change" value=${signedMoney((now - before).toFixed(9), currency)} to=${{ view: "spend", compare: "1" }}>
        <${Change} now=${now} before=${before} />
      <//>
    `;
  };
  return html`<${Figures}>${[...currencies].map(figures)}<//>`;
}

function Effects({ cause }) {
  const sizeOf = (field) => Math.abs(cause[field]);
  const fields = Object.keys(EFFECTS)
    .filter((field) => sizeOf(field) >= MIN_SHARE * sizeOf("change"))
    .sort((one, other) => sizeOf(other) - sizeOf(one));
  const effect = (field) => html`
    <li key=${field}>
      <span>${EFFECTS[field][cause[field] < 0 ? 1 : 0]}</span>
      <${Meter} share=${sizeOf(field) / sizeOf(fields[0])} tone=${cause[field] < 0 ? "good" : ""} />
      <span class="number">${signedMoney(cause[field], cause.currency)}</span>
    </li>
  `;
  return html`<ul class="effects">${fields.map(effect)}</ul>`;
}

function Cause({ cause, state }) {
  const isNamed = Object.keys(cause.where).length > 0;
  const rest = cause.without.length ? "All other spend" : "All spend alike";
  const to = { view: "spend", where: narrowed(state.where, cause.where), compare: "1" };
  const title = html`<${Link} to=${to}>${isNamed ? html`<${Labels} values=${cause.where} />` : rest}<//>`;
  const change = html`<${Link} class="plain amount" tabindex="-1" to=${to}>${signedMoney(cause.change, cause.currency)}<//>`;
  const others = cause.without.map((values) => html`<${Labels} values=${values} />`);
  return html`
    <${Card} title=${title} aside=${change}>
      <p>
        From ${money(cause.earlier_cost, cause.currency)} to ${money(cause.cost, cause.currency)}, and${" "}
        from ${count(cause.earlier_calls)} to ${plural(cause.calls, "call")}.
      </p>
      <${Effects} cause=${cause} />
      ${isNamed && others.length > 0 && html`<p>Apart from ${joined(others, "and ")}</p>`}
      ${Object.keys(cause.switched_to).length > 0 && html`<p>Calls moved to <${Labels} values=${cause.switched_to} /></p>`}
      ${cause.run_id && html`<p class="muted">Example run: <${RunLink} id=${cause.run_id} /></p>`}
    <//>
  `;
}

export function Why({ about, state }) {
  const found = useData(loadCauses, selectionOf(state));
  const content = (data) => {
    if (!data) {
      return html`<${Empty}>Nothing comes before this period. Try <${Link} to=${{ range: "7d" }}>the last 7 days<//>.<//>`;
    }
    if (!data.totals.length && !data.earlierTotals.length) {
      return html`<${NoCalls} />`;
    }
    return html`
      <${Totals} ...${data} />
      ${data.causes.map((cause) => html`<${Cause} key=${keyOf(cause)} cause=${cause} state=${state} />`)}
      ${
        !data.causes.length &&
        html`<${Empty}>Nothing stands out: each change is small, or within what chance gives with this many runs.<//>`
      }
    `;
  };
  return html`
    <${Toolbar} title="Why spend moved" about=${about} state=${state} showsEarlier />
    <${Loaded} from=${found}>${content}<//>
  `;
}
