// One call in a run's tree, with the reasons for its numbers.
import { count, dateTime, money } from "../core/format.js";
import { html } from "../core/html.js";
import { Link } from "../core/location.js";
import { Badge, Name, Prose, Provenance } from "./blocks.js";
import { RunLink } from "./run_table.js";

export function usageOf(counts) {
  const parts = Object.entries(counts).map(([name, number]) => `${name.replaceAll("_", " ")} ${count(number)}`);
  return parts.join(", ") || "no usage";
}

function record(view) {
  const place = view.other_run && html` in run <${RunLink} id=${view.other_run} />`;
  return html`${view.kind} <code>${view.id}</code>${place} from ${view.emitter}, read as ${view.dialect}: ${usageOf(view.usage)}`;
}

function label({ dimension, value, from }) {
  const to = { view: "spend", where: `${dimension}=${value}` };
  return html`${dimension} <${Link} to=${to}><${Name} value=${value} /><//>${from && `, from ${from}`}`;
}

/** A list price's revision starts with its source's name. */
function basisOf({ source, revision }) {
  return revision?.startsWith(source) ? revision : [source, revision].filter(Boolean).join(" ");
}

function price(call) {
  const basis = basisOf(call);
  return [
    ...call.arithmetic.map((line) => `${count(line.quantity)} ${line.of} × ${line.rate} / ${count(line.per)} = ${line.amount}`),
    call.our_cost !== null && `Our own figure is ${call.our_cost}. The emitter's comes first.`,
    call.prices_have_changed && html`The prices have changed since. <code>spantally reprice</code> shows how.`,
    html`<strong>${call.cost} ${call.currency}</strong>${basis && `, by ${basis}`}`,
  ];
}

function entry({ written, reason, sign, cost, currency, changes }, timeZone) {
  const changed = changes.map((change) => `${change.of} ${change.from ?? "none"} → ${change.to ?? "none"}`).join(", ");
  const act = `${sign > 0 ? "entered" : "reversed"} ${cost} ${currency}`;
  return `${dateTime(written, timeZone)}, ${reason}: ${act}${changed && ` (${changed})`}`;
}

function Facts({ call, state }) {
  const facts = {
    Usage: [usageOf(call.usage)],
    Price: price(call),
    Labels: call.labels.map(label),
    Records: call.is_forgotten ? ["no longer kept"] : call.views.map(record),
    Replays: call.replays.map(record),
    Rules: call.rules.map((rule) => html`<${Prose} text=${rule} />`),
    History: call.history.map((one) => entry(one, state.tz)),
  };
  const fact = ([name, lines]) => html`
    <dt>${name}</dt>
    <dd>${lines.filter(Boolean).map((line) => html`<div>${line}</div>`)}</dd>
  `;
  return html`<dl class="pairs">${Object.entries(facts)
    .filter(([, lines]) => lines.length)
    .map(fact)}</dl>`;
}

export function Call({ call, isCostliest, isOpen, setOpen, state }) {
  const toggle = (event) => setOpen(call.id, event.target.open);
  return html`
    <details class=${isCostliest ? "call costliest" : "call"} open=${isOpen} onToggle=${toggle}>
      <summary>
        <strong><${Name} value=${call.model} /></strong>
        <span class="about">
          <time class="muted" datetime=${call.time}>${dateTime(call.time, state.tz)}</time>
          <${Provenance} of=${call} />
          ${call.outcome === "error" && html`<${Badge} tone="bad">failed<//>`}
          ${isCostliest && html`<${Badge} tone="busy">costliest<//>`}
        </span>
        <span class="cost">${money(call.cost, call.currency)}</span>
      </summary>
      ${isOpen && html`<${Facts} call=${call} state=${state} />`}
    </details>
  `;
}
