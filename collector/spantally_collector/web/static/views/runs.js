// The costliest runs, and those that are still running.
import { useData } from "../core/data.js";
import { html } from "../core/html.js";
import { selectionOf } from "../core/selection.js";
import { Card, Loaded, NoCalls } from "../parts/blocks.js";
import { RunTable, loadRuns } from "../parts/run_table.js";
import { More } from "../parts/table.js";
import { Toolbar } from "../parts/toolbar.js";

const USUAL_RUNS = 20;

function List({ title, runs, top, state }) {
  return html`
    <${Card} title=${title} aside="Each with its calls that match the period and the filters">
      ${runs.length > 0 && html`<${RunTable} label=${title} runs=${runs} state=${state} />`}
      ${runs.length === 0 && html`<p class="muted">Every run of this period has ended.</p>`}
      ${runs.length >= top && html`<${More} shown=${runs.length} />`}
    <//>
  `;
}

export function Runs({ about, state }) {
  const runs = useData(loadRuns, selectionOf(state), state.top ?? USUAL_RUNS);
  const content = ({ costliest, running, top }) => {
    if (!costliest.length) {
      return html`<${NoCalls} />`;
    }
    return html`
      <${List} title="Costliest runs" runs=${costliest} top=${top} state=${state} />
      <${List} title="Still running" runs=${running} top=${top} state=${state} />
    `;
  };
  return html`
    <${Toolbar} title="Runs" about=${about} state=${state} />
    <${Loaded} from=${runs}>${content}<//>
  `;
}
