// What a trace, run, session or user id names, in all time.
import { useLayoutEffect } from "preact/hooks";
import { useData } from "../core/data.js";
import { html } from "../core/html.js";
import { Link, go } from "../core/location.js";
import { toRun } from "../core/selection.js";
import { Card, Empty, Heading, Labels, Loaded, Name } from "../parts/blocks.js";
import { RunTable } from "../parts/run_table.js";
import { More } from "../parts/table.js";

const USUAL_RUNS = 20;
const MAX_MATCHES = 20; // of each kind of id
const RUN_IDS = ["trace_id", "run_id"];

async function loadMatches(api, search, top) {
  const found = search ? await api.get("runs", { search, top }) : { matches: [], found: [] };
  return { ...found, top };
}

function Results({ data: { matches, found, top }, state }) {
  if (!matches.length) {
    return html`
      <${Empty}>No trace, run, session or user has this id. Give a whole id, or at least its first four characters.<//>
    `;
  }
  const match = ({ dimension, value }) => html`
    <li key=${dimension + value}>
      <${Link} to=${{ view: "spend", range: "all", where: `${dimension}=${value}` }}>
        <${Labels} values=${{ [dimension]: value }} />
      <//>
    </li>
  `;
  return html`
    <${Card} title="Matching ids" aside="Each leads to its spend">
      <ul class="matches">${matches.map(match)}</ul>
      ${matches.length >= MAX_MATCHES && html`<p class="muted">There may be more. Give more of the id to find them.</p>`}
    <//>
    <${Card} title="Their runs, the costliest first">
      <${RunTable} label="Runs found" runs=${found} state=${state} />
      ${found.length >= top && html`<${More} shown=${found.length} />`}
    <//>
  `;
}

export function Search({ state }) {
  const results = useData(loadMatches, state.q, state.top ?? USUAL_RUNS);
  const { matches = [], found = [] } = (!results.isLoading && results.data) || {};
  const onlyRun = found.length === 1 && matches.every(({ dimension }) => RUN_IDS.includes(dimension)) && found[0].run;
  useLayoutEffect(() => {
    if (onlyRun) {
      go(toRun(onlyRun), { replaces: true });
    }
  }, [onlyRun]);
  return html`
    <${Heading} title="Search"><${Name} value=${state.q} />, in all time (${state.tz})<//>
    <${Loaded} from=${onlyRun ? { isLoading: true } : results}>${(data) => html`<${Results} data=${data} state=${state} />`}<//>
  `;
}
