// Stacked bars of spend over time. Each bar is a link, and the arrow keys move between them.
import { useState } from "preact/hooks";
import uPlot from "uplot";
import { dayName, money, monthName, shortDayName, sum } from "../core/format.js";
import { html } from "../core/html.js";
import { Link } from "../core/location.js";
import { narrowed } from "../core/selection.js";
import { Name } from "./blocks.js";
import { Plot, colour } from "./plot.js";

const ROUNDING = 1e-12; // of a bar's amount, since its parts are added as floats

const AXIS_LABELS = {
  hour: (name) => (name.includes("T00:00") ? shortDayName(name.slice(0, 10)) : name.slice(11, 16)),
  day: shortDayName,
  week: (name) => name.slice(5),
  month: (name) => name,
};
const FULL_LABELS = {
  hour: (name) => `${dayName(name.slice(0, 10))}, ${name.slice(11, 16)}`,
  day: dayName,
  week: (name) => name,
  month: monthName,
};

/** The largest values, and then all others. Each has an amount for every bar, and the filters that select it. */
function layersOf({ by: [dimension], series, bars }, where) {
  const layers = series.map((name, place) => ({
    name,
    colour: `series-${place}`,
    amounts: bars.map((bar) => Number(bar.parts[place])),
    where: narrowed(where, { [dimension]: name }),
  }));
  const rest = bars.map((bar) => {
    const left = bar.amount - sum(bar.parts, Number);
    return left > ROUNDING * bar.amount ? left : 0;
  });
  if (!series.length) {
    return [{ name: "all", colour: "series-0", amounts: rest }];
  }
  const others = [...where, ...series.map((name) => `${dimension}!=${name}`)];
  return rest.some(Boolean) ? [...layers, { name: "all others", colour: "series-rest", amounts: rest, where: others }] : layers;
}

function Key({ layer }) {
  return html`<span class="key" style=${{ background: `var(--${layer.colour})` }}></span>`;
}

function Tip({ chart, layers, place }) {
  const bar = chart.bars[place];
  const share = (place + 0.5) / chart.bars.length;
  const part = (layer) => html`
    <div><${Key} layer=${layer} /><${Name} value=${layer.name} /><span>${money(layer.amounts[place], chart.currency)}</span></div>
  `;
  return html`
    <div class=${share < 0.5 ? "tip right" : "tip"} aria-hidden="true">
      <div><strong>${FULL_LABELS[chart.unit](bar.name)}</strong><strong>${money(bar.amount, chart.currency)}</strong></div>
      ${chart.series.length > 0 && layers.filter((layer) => layer.amounts[place]).map(part)}
    </div>
  `;
}

function Targets({ chart, layers, label }) {
  const [tabStop, setTabStop] = useState(chart.bars.length - 1);
  const [pointedAt, setPointedAt] = useState(null);
  const last = chart.bars.length - 1;
  const move = (event, place) => {
    const next = { ArrowLeft: place - 1, ArrowRight: place + 1, Home: 0, End: last }[event.key];
    if (next !== undefined && !event.altKey) {
      event.preventDefault();
      event.target.parentElement.children[next]?.focus();
    } else if (event.key === "Escape") {
      setPointedAt(null);
    }
  };
  const target = (bar, place) => html`
    <${Link}
      key=${bar.name}
      to=${{ range: bar.range }}
      aria-label="${FULL_LABELS[chart.unit](bar.name)}: ${money(bar.amount, chart.currency)}"
      tabindex=${place === Math.min(tabStop, last) ? 0 : -1}
      onKeyDown=${(event) => move(event, place)}
      onFocus=${() => {
        setTabStop(place);
        setPointedAt(bar.name);
      }}
      onBlur=${() => setPointedAt(null)}
      onMouseEnter=${() => setPointedAt(bar.name)}
    />
  `;
  const name = `${label}. The arrow keys move between bars.`;
  const pointedPlace = chart.bars.findIndex((bar) => bar.name === pointedAt);
  return html`
    <div class="targets" role="group" aria-label=${name} onMouseLeave=${() => setPointedAt(null)}>
      ${chart.bars.map(target)}
    </div>
    ${pointedPlace >= 0 && html`<${Tip} chart=${chart} layers=${layers} place=${pointedPlace} />`}
  `;
}

export function Bars({ chart, label, state }) {
  const layers = layersOf(chart, state.where);
  // Each layer is drawn from zero to its top, the highest first, so that the lower ones cover it.
  const tops = layers.map((_, last) =>
    chart.bars.map((_, place) => sum(layers.slice(0, last + 1), (layer) => layer.amounts[place])),
  );
  const describe = () => ({
    series: layers.toReversed().map((layer) => ({
      fill: colour(layer.colour),
      width: 0,
      paths: uPlot.paths.bars({ size: [0.72, 72] }),
      points: { show: false },
    })),
  });
  const entry = (layer) => html`
    <li key=${layer.colour + layer.name}>
      <${Link} to=${{ where: layer.where, by: layer.colour === "series-rest" ? state.by : null }}>
        <${Key} layer=${layer} /><${Name} value=${layer.name} />
      <//>
    </li>
  `;
  return html`
    <${Plot} labels=${chart.bars.map((bar) => AXIS_LABELS[chart.unit](bar.name))} lines=${tops.toReversed()} describe=${describe}>
      <${Targets} chart=${chart} layers=${layers} label=${label} />
    <//>
    ${chart.series.length > 0 && html`<ul class="legend" aria-label="Legend">${layers.map(entry)}</ul>`}
  `;
}
