// Where this month's spend will end.
import { useData } from "../core/data.js";
import { amount, money, monthName, shortDayName, sum } from "../core/format.js";
import { html } from "../core/html.js";
import { behind, dimensionsOf, groupsOf, resolve } from "../core/selection.js";
import { Card, Change, Empty, Figure, Figures, Heading, Loaded } from "../parts/blocks.js";
import { GroupBy } from "../parts/fields.js";
import { Plot, colour } from "../parts/plot.js";
import { More, Table, keyBy, nameColumns, numberColumn } from "../parts/table.js";
import { FilterField, Filters, ZoneField } from "../parts/toolbar.js";

const USUAL_ROWS = 25;

async function loadForecast(api, tz, where, by, top) {
  const { period, query } = await resolve(api, { range: "this", tz, where });
  const [totals, rows, charts, lastMonth] = await Promise.all([
    api.get("forecast", { tz, where }),
    api.get("forecast", { tz, where, by: by.join(), top }),
    api.withoutNotes().get("timeline", query),
    api.withoutNotes().get("timeline", { tz, where, month: "last" }),
  ]);
  return { by, top, period, totals, rows, charts, lastMonth };
}

/** The sum up to each day so far, and from today a straight line to each end. */
function Course({ total, period, bars = [] }) {
  const month = period.first_day.slice(0, 8);
  const days = Array.from({ length: Number(period.last_day.slice(8)) }, (_, place) => month + String(place + 1).padStart(2, "0"));
  const today = days.indexOf(period.today);
  const upTo = (place) => sum(bars.slice(0, place + 1), (bar) => bar.amount);
  const soFar = upTo(today);
  const daysLeft = days.length - 1 - today;
  const spent = days.map((_, place) => (place <= today ? upTo(place) : null));
  const towards = (end) =>
    days.map((_, place) => (place < today ? null : soFar + ((end - soFar) * (place - today)) / (daysLeft || 1)));
  const edge = { width: 0, points: { show: false } };
  const describe = () => ({
    series: [
      edge,
      edge,
      { stroke: colour("series-0"), width: 2, dash: [5, 5], points: { show: false } },
      { stroke: colour("series-0"), width: 2, points: { show: true, size: 6, fill: colour("series-0") } },
    ],
    bands: [{ series: [1, 2], fill: colour("band") }],
  });
  const lines = [...[total.forecast_high, total.forecast_low, total.forecast].map(towards), spent];
  return html`
    <${Card} title="The month's running total, in ${total.currency}">
      <${Plot} labels=${days.map(shortDayName)} lines=${lines} describe=${describe} />
      <p class="muted">If the coming days are like the last two weeks, the month ends in the shaded range nine times in ten.</p>
    <//>
  `;
}

function Totals({ total, lastMonth }) {
  const { currency } = total;
  const before = lastMonth.find((row) => row.currency === currency)?.amount ?? 0;
  const change = html`<${Change} now=${total.forecast} before=${before} /> on last month`;
  return html`
    <${Figures}>
      <${Figure} name="Forecast" value=${money(total.forecast, currency)} change=${Number(before) > 0 && change}>
        between ${amount(total.forecast_low)} and ${amount(total.forecast_high)}
      <//>
      <${Figure} name="So far" value=${money(total.cost, currency)} to=${{ view: "spend", range: "this" }} />
      <${Figure} name="Last month" value=${money(before, currency)} to=${{ view: "spend", range: "last" }} />
    <//>
  `;
}

function Report({ data: { by, top, period, totals, rows, charts, lastMonth }, about, state }) {
  if (!totals.length) {
    return html`<${Empty}>There are too few calls for a forecast.<//>`;
  }
  const [thisMonth, twoWeeks] = ["this", "15d"].map((range) => ({ ...state, range }));
  const within = (period) => ({ to: (row) => ({ view: "spend", ...behind(row, by, period) }) });
  const columns = [
    ...nameColumns(by, thisMonth, about),
    numberColumn("Forecast", "forecast", money, within(twoWeeks)),
    numberColumn("Low", "forecast_low", money),
    numberColumn("High", "forecast_high", money),
    numberColumn("So far", "cost", money, within(thisMonth)),
  ];
  const ofCurrency = (total) => html`
    <${Totals} total=${total} lastMonth=${lastMonth} />
    <${Course} total=${total} period=${period} bars=${charts.find((chart) => chart.currency === total.currency)?.bars} />
  `;
  const title = `By ${by.join(" and ")}`;
  return html`
    ${totals.map(ofCurrency)}
    <${Card} title=${title}>
      <${Table} label=${title} columns=${columns} rows=${rows.slice(0, top)} keyOf=${keyBy(by)} />
      ${rows.length >= top && html`<${More} shown=${Number(top)} />`}
    <//>
  `;
}

export function Forecast({ about, state }) {
  const by = groupsOf(about, state);
  const forecast = useData(loadForecast, state.tz, state.where, by, state.top ?? USUAL_ROWS);
  const month = forecast.data ? monthName(forecast.data.period.first_day) : "This month";
  return html`
    <${Heading} title="Forecast">${month} (${state.tz})<//>
    <div class="toolbar">
      <${ZoneField} state=${state} />
      <${FilterField} about=${about} state=${state} />
      <${GroupBy} options=${dimensionsOf(about)} value=${by[0]} />
    </div>
    <${Filters} state=${state} />
    <${Loaded} from=${forecast}>${(data) => html`<${Report} data=${data} about=${about} state=${state} />`}<//>
  `;
}
