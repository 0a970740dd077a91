// The fields that choose a period, a time zone and filters.
import { useState } from "preact/hooks";
import { useData } from "../core/data.js";
import { periodName } from "../core/format.js";
import { html } from "../core/html.js";
import { Link } from "../core/location.js";
import { dimensionsOf, loadPeriod } from "../core/selection.js";
import { Heading, Name } from "./blocks.js";
import { Select, choose, useDraft } from "./fields.js";

const RANGES = {
  "24h": "Last 24 hours",
  "7d": "Last 7 days",
  "30d": "Last 30 days",
  this: "This month",
  last: "Last month",
  all: "All time",
};
const CUSTOM = "custom";
const PERIODS = [...Object.entries(RANGES), [CUSTOM, "Choose dates"]];
const DATE_LIMITS = { min: "1970-01-02", max: "2099-12-31" };
const ZONES = [...new Set(["UTC", ...Intl.supportedValuesOf("timeZone")])];

function Dates({ period }) {
  const [first, setFirst] = useDraft(period?.first_day ?? "");
  const [last, setLast] = useDraft(period?.last_day ?? "");
  const submit = (event) => {
    event.preventDefault();
    choose({ range: [first, last].sort().join("..") });
  };
  const field = (label, value, setValue) => html`
    <label class="field">
      <span>${label}</span>
      <input type="date" required ...${DATE_LIMITS} value=${value} onInput=${(event) => setValue(event.target.value)} />
    </label>
  `;
  return html`
    <form class="fields" onSubmit=${submit}>
      ${field("First day", first, setFirst)} ${field("Last day", last, setLast)}
      <button>Apply</button>
    </form>
  `;
}

function PeriodFields({ state, period }) {
  const [chosen, setChosen] = useDraft(Object.hasOwn(RANGES, state.range) ? state.range : CUSTOM);
  const onChoose = (range) => {
    setChosen(range);
    if (range !== CUSTOM) {
      choose({ range });
    }
  };
  return html`
    <${Select} label="Period" options=${PERIODS} value=${chosen} onChoose=${onChoose} />
    ${chosen === CUSTOM && html`<${Dates} period=${period} />`}
  `;
}

export function ZoneField({ state }) {
  return html`<${Select} label="Time zone" options=${ZONES} value=${state.tz} onChoose=${(tz) => choose({ tz })} />`;
}

export function FilterField({ about, state }) {
  const dimensions = dimensionsOf(about);
  const [dimension, setDimension] = useState(dimensions[0]);
  const [value, setValue] = useState("");
  const submit = (event) => {
    event.preventDefault();
    choose({ where: [...new Set([...state.where, `${dimension}=${value}`])] });
    setValue("");
  };
  return html`
    <form class="fields" onSubmit=${submit}>
      <${Select} label="Filter on" options=${dimensions} value=${dimension} onChoose=${setDimension} />
      <label class="field">
        <span>Value</span>
        <input required size="10" placeholder="name or na*" value=${value} onInput=${(event) => setValue(event.target.value)} />
      </label>
      <button>Filter</button>
    </form>
  `;
}

export function Filters({ state }) {
  const chip = (filter) => {
    const others = state.where.filter((other) => other !== filter);
    return html`
      <${Link} key=${filter} class="chip" to=${{ where: others, by: null }}>
        <span class="unseen">Remove the filter </span><${Name} value=${filter} /><span aria-hidden="true">×</span>
      <//>
    `;
  };
  return state.where.length > 0 && html`<div class="chips">${state.where.map(chip)}</div>`;
}

/** A view's heading and fields. Its children are the view's own fields. */
export function Toolbar({ title, about, state, showsEarlier, children }) {
  const { data: period, isLoading } = useData(loadPeriod, state.range, state.tz);
  const earlier = showsEarlier && period?.earlier ? `, against ${periodName(period.earlier)}` : "";
  return html`
    <${Heading} title=${title}>
      <span aria-busy=${Boolean(isLoading)}>${period && `${periodName(period)}${earlier} (${state.tz})`}</span>
    <//>
    <div class="toolbar">
      <${PeriodFields} state=${state} period=${period} />
      <${ZoneField} state=${state} />
      <${FilterField} about=${about} state=${state} />
      ${children}
    </div>
    <${Filters} state=${state} />
  `;
}
