// One run as a tree, as `spantally explain` draws it.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useData } from "../core/data.js";
import { compact, count, dateTime, money, plural, shortId, sum } from "../core/format.js";
import { html } from "../core/html.js";
import { Link, hasPrevious, hrefOf, isPlainClick } from "../core/location.js";
import { Card, Figure, Figures, Heading, Labels, Loaded, Name, Prose, Provenance } from "../parts/blocks.js";
import { Call, usageOf } from "../parts/call.js";
import { Ending, costOf } from "../parts/run_table.js";

// What the reader has opened in each run, so that Back finds it so.
const unfolded = new Map();

const loadRun = (api, name) => api.get(`runs/${encodeURIComponent(name)}`);

function Back() {
  const goBack = (event) => {
    if (isPlainClick(event)) {
      event.preventDefault();
      history.back();
    }
  };
  if (!hasPrevious()) {
    return html`<${Link} class="back" to=${{ view: "runs" }}>← All runs<//>`;
  }
  return html`<a class="back" href=${hrefOf({ view: "runs" })} onClick=${goBack}>← Back</a>`;
}

function Summary({ run, calls, costliest, state }) {
  const total = (field) => sum(run.totals, (totals) => totals[field]);
  const times = calls.map((call) => call.time).sort();
  const owner = (name) => (value) => html`
    <${Link} to=${{ view: "spend", where: `${name}=${value}` }}><${Labels} values=${{ [name]: value }} /><//>
  `;
  const ownSpend = { view: "spend", range: "all", where: `trace_id=${run.run}`, by: "model" };
  return html`
    <p class="facts">
      <${Ending} run=${run} />
      <code>${run.run}</code>
      ${run.tenant.map(owner("tenant"))} ${run.agent.map(owner("agent"))}
    </p>
    ${
      costliest &&
      html`
      <${Figures}>
        <${Figure} name="Cost" value=${costOf(run)} to=${ownSpend}>
          ${run.totals.map((row) => html`<${Provenance} of=${row} />`)}
        <//>
        <${Figure} name="Costliest call" value=${money(costliest.cost, costliest.currency)} to=${{ call: "costliest" }} stays>
          <${Name} value=${costliest.model} />
        <//>
        <${Figure} name="Calls" value=${count(total("calls"))} to=${ownSpend}>
          ${compact(total("input_tokens"))} tokens in, ${compact(total("output_tokens"))} out
        <//>
        <${Figure} name="Last call" value=${html`<small>${dateTime(run.last_call, state.tz)}</small>`}>
          ${run.calls_left_out === 0 && calls.length > 1 && `the first at ${dateTime(times[0], state.tz)}`}
        <//>
      <//>
    `
    }
  `;
}

function Span({ node }) {
  return html`
    <div class="span">
      <strong>${node.kind}</strong>${" "}<code class="muted">${node.id}</code>${" "}<${Labels} values=${node.labels} />
      ${node.note && html`<div class="muted">${usageOf(node.usage)}; <${Prose} text=${node.note} /></div>`}
    </div>
  `;
}

function Repeats({ node: { kind, repeats }, costliest }) {
  const costs = Object.entries(repeats.costs).map(([currency, cost]) => money(cost, currency));
  const alike = repeats.have_equal_counts ? ", all with the same counts" : "";
  const cost = costs.length ? ` cost ${costs.join(" + ")}` : "";
  const isAmong = costliest && repeats.costliest?.id === costliest.id;
  return html`
    <p class="repeats">
      ${plural(repeats.count, `more ${kind}`)} like this${cost}${alike}.
      ${isAmong && " The costliest call is among them."}
    </p>
  `;
}

function Tree({ run, costliest, state }) {
  const list = useRef();
  const [opened, setOpened] = useState(unfolded.get(run.run)?.opened ?? []);
  const [showsAll, setShowsAll] = useState(unfolded.get(run.run)?.showsAll ?? false);
  useLayoutEffect(() => {
    unfolded.set(run.run, { opened, showsAll });
  });
  const setOpen = (id, isOpen) => setOpened((ids) => [...ids.filter((other) => other !== id), ...(isOpen ? [id] : [])]);
  const wanted = state.call && costliest?.id;
  const hasRepeats = run.nodes.some((node) => node.is_repeat);
  const isKept = (node) => node.id === wanted || opened.includes(node.id);
  const nodes = run.nodes.filter((node) => showsAll || !node.is_repeat || isKept(node));

  // Only on arriving: a refresh that finds a costlier call must not take the reader there.
  useLayoutEffect(() => {
    if (wanted) {
      setOpen(wanted, true);
      const frame = requestAnimationFrame(() => {
        const summary = list.current.querySelector(".costliest summary");
        summary.scrollIntoView({ block: "start" });
        summary.focus({ preventScroll: true });
      });
      return () => cancelAnimationFrame(frame);
    }
  }, [state]);

  const call = (node) => html`
    <${Call} call=${node} isCostliest=${node === costliest} isOpen=${opened.includes(node.id)} ...${{ setOpen, state }} />
  `;
  const item = (node) => html`
    <li key=${node.kind + node.id} aria-level=${node.depth + 1} style=${{ "--depth": node.depth }}>
      ${node.kind === "call" ? call(node) : html`<${Span} node=${node} />`}
      ${node.repeats && !showsAll && html`<${Repeats} node=${node} costliest=${costliest} />`}
    </li>
  `;
  const toggle = html`
    <button type="button" onClick=${() => setShowsAll(!showsAll)}>${showsAll ? "Fold repeats" : "Show repeats"}</button>
  `;
  const leftOut = `${plural(run.calls_left_out, "cheaper call is", "cheaper calls are")} left out.`;
  return html`
    <${Card} title="Spans and calls" aside=${hasRepeats && toggle}>
      ${!costliest && html`<p class="muted">It has no model calls of its own.</p>`}
      <ol class="tree" ref=${list}>${nodes.map(item)}</ol>
      ${run.calls_left_out > 0 && html`<p class="muted">${leftOut}</p>`}
    <//>
  `;
}

export function Run({ state }) {
  const name = state.run ?? "";
  const run = useData(loadRun, name);
  const content = (data) => {
    const calls = data.nodes.filter((node) => node.kind === "call");
    const [costliest] = calls.toSorted((one, other) => other.cost - one.cost);
    return html`
      <${Summary} run=${data} calls=${calls} costliest=${costliest} state=${state} />
      <${Tree} key=${data.run} run=${data} costliest=${costliest} state=${state} />
    `;
  };
  return html`
    <${Heading} title="Run ${name.length > 8 ? shortId(name) : name}"><${Back} /> Times are in ${state.tz}.<//>
    <${Loaded} from=${run}>${content}<//>
  `;
}
