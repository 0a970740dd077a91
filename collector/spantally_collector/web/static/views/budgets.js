// Each budget, with those who have used most of it.
import { useData } from "../core/data.js";
import { count, dateTime, money, plural } from "../core/format.js";
import { html } from "../core/html.js";
import { Link } from "../core/location.js";
import { toRun } from "../core/selection.js";
import { Badge, Card, Heading, Loaded, Meter, Name, Snippet } from "../parts/blocks.js";
import { RunLink } from "../parts/run_table.js";
import { More, Table } from "../parts/table.js";

const USUAL_ROWS = 10;
const TONES = { exceeded: "bad", warned: "warn", within: "" };
const EXAMPLE = `budgets:
  limits:
    - {name: daily, per: tenant, period: day, cost: 50}
    - {name: runaway, per: run, cost: 5}`;

const loadBudgets = (api) => api.get("budgets");
const loadUse = (api, name, top) => api.get(`budgets/${name}`, { top });
const topParameter = (budget) => `top_${budget.name}`;

function amountIn(unit) {
  return (number) => (unit === "tokens" ? plural(number, "token") : money(number, unit));
}

function Verdict({ use }) {
  const first = Math.round(Math.min(1, ...use.thresholds) * 1000) / 10;
  const many = (number) => (use.dimension ? `${count(number)} ` : "");
  return html`
    <p class="badges">
      ${use.exceeded > 0 && html`<${Badge} tone="bad">${many(use.exceeded)}at or over the limit<//>`}
      ${use.warned > 0 && html`<${Badge} tone="warn">${many(use.warned)}past ${first}%<//>`}
      ${use.exceeded + use.warned === 0 && html`<${Badge} tone="good">below ${first}% of the limit<//>`}
    </p>
  `;
}

function Outlook({ forecast, forecast_low: low, forecast_high: high, budget }) {
  const amount = amountIn(budget.unit);
  const isOver = Number(forecast) > Number(budget.limit);
  return html`
    ${isOver && html`<${Badge} tone="warn">over the limit<//>`} ${amount(forecast)}
    <span class="change">${amount(low)} to ${amount(high)}</span>
  `;
}

function Use({ budget, use, top, state }) {
  const amount = amountIn(budget.unit);
  const target = ({ value }) => {
    if (budget.per === "run") {
      return toRun(value);
    }
    return {
      view: "spend",
      range: use.range,
      tz: budget.period ? use.tz : state.tz,
      where: use.dimension && `${use.dimension}=${value}`,
    };
  };
  const name = (row) =>
    budget.per === "run"
      ? html`<${RunLink} id=${row.value} />`
      : html`<${Link} to=${target(row)}><${Name} value=${row.value} /><//>`;
  const used = (row) => html`
    <${Meter} share=${row.percent / 100} tone=${TONES[row.state]} />
    <span class=${TONES[row.state]}>${count(row.percent)}%</span>
  `;
  const forecasts = new Map(budget.highest.filter((row) => row.forecast).map((row) => [row.value, row]));
  const forecast = ({ value }) => forecasts.has(value) && html`<${Outlook} ...${forecasts.get(value)} budget=${budget} />`;
  const columns = [
    { heading: budget.per, kind: "name", cell: name },
    {
      heading: "Spent",
      kind: "number",
      cell: (row) => html`<${Link} class="plain" tabindex="-1" to=${target(row)}>${amount(row.spent)}<//>`,
    },
    { heading: "Used", kind: "share wide", cell: used },
    forecasts.size > 0 && { heading: "Forecast", kind: "number", cell: forecast },
    !budget.period && { heading: "Last call", kind: "text", cell: (row) => row.last_call && dateTime(row.last_call, state.tz) },
  ];
  if (!use.highest.length) {
    return html`<p class="muted">Nothing has been spent.</p>`;
  }
  const unlisted = use.exceeded - use.highest.length;
  const others = unlisted > 0 ? ` ${plural(unlisted, "more is", "more are")} at or over the limit.` : "";
  const cut = `These are the ${count(top)} highest.${others}`;
  return html`
    <${Verdict} use=${use} />
    <${Table} label="Budget ${budget.name}" columns=${columns} rows=${use.highest} keyOf=${(row) => row.value} />
    ${use.highest.length >= top && html`<${More} shown=${top} parameter=${topParameter(budget)}>${cut}<//>`}
  `;
}

function Budget({ budget, state }) {
  const top = Number(state[topParameter(budget)]) || USUAL_ROWS;
  const use = useData(loadUse, budget.name, top);
  const who = budget.per === "whole company" ? "the whole company" : `each ${budget.per}`;
  const when = budget.period ? `in ${budget.period}${use.data ? ` (${use.data.tz})` : ""}` : "over its whole life";
  const content = (data) => html`<${Use} budget=${budget} use=${data} top=${top} state=${state} />`;
  return html`
    <${Card} title=${budget.name} aside="${amountIn(budget.unit)(budget.limit)} for ${who}, ${when}">
      <${Loaded} from=${use}>${content}<//>
    <//>
  `;
}

export function Budgets({ about, state }) {
  const budgets = useData(loadBudgets);
  const content = (found) => {
    if (found.length) {
      return found.map((budget) => html`<${Budget} key=${budget.name} budget=${budget} state=${state} />`);
    }
    const advice = html`<p>Add some to the config, which the service takes up by itself.</p><${Snippet} text=${EXAMPLE} />`;
    return html`
      <${Card} title="No budgets yet">
        ${!about.is_bound && advice}
      <//>
    `;
  };
  return html`
    <${Heading} title="Budgets">Who has used most of each limit<//>
    <${Loaded} from=${budgets}>${content}<//>
  `;
}
