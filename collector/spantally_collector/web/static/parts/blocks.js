// The small pieces that views are made of.
import { Unreachable } from "../core/api.js";
import { money } from "../core/format.js";
import { html } from "../core/html.js";
import { Link } from "../core/location.js";

const LEAST_RATIO_CHANGE = 0.0005; // any less would show as 0 pp

export function Heading({ title, children }) {
  return html`
    <div class="heading">
      <h1 tabindex="-1">${title}</h1>
      <p class="muted">${children}</p>
    </div>
  `;
}

export function Card({ title, aside, children }) {
  return html`
    <section class="card">
      <div class="card-top">
        <h2>${title}</h2>
        ${aside && html`<div class="aside">${aside}</div>`}
      </div>
      ${children}
    </section>
  `;
}

export function Empty({ children }) {
  return html`<p class="card empty">${children}</p>`;
}

export function NoCalls() {
  const everything = html`<${Link} to=${{ range: "all", where: [] }}>all time, with no filters<//>`;
  return html`<${Empty}>No calls match. Try ${everything}.<//>`;
}

/** The service's messages mark code with backticks. */
export function Prose({ text }) {
  return text.split(/`([^`]+)`/).map((part, place) => (place % 2 ? html`<code>${part}</code>` : part));
}

/** A name from telemetry, which may be of any length. */
export function Name({ value }) {
  return html`<bdi class="name" title=${value}>${value}</bdi>`;
}

export function Snippet({ text }) {
  return text && html`<pre tabindex="0">${text}</pre>`;
}

export function Failure({ error }) {
  if (error instanceof Unreachable) {
    return html`<${Empty}>${error.message}<//>`;
  }
  return html`<p class="notice bad" role="alert"><${Prose} text=${error.message} /> <a href="?">Start again</a></p>`;
}

/** Takes what `useData` gives, and as its child a function from the data to the content. */
export function Loaded({ from, hidesNotes, children: content }) {
  const { data, notes = [], error, isLoading } = from;
  return html`
    <div class="stack" aria-busy=${Boolean(isLoading)}>
      ${error && html`<${Failure} error=${error} />`}
      ${!hidesNotes && notes.map((note) => html`<p class="notice" key=${note}><${Prose} text=${note} /></p>`)}
      ${data !== undefined && content(data)}
      ${data === undefined && isLoading && html`<p class="card empty">Loading…</p>`}
    </div>
  `;
}

export function Figure({ name, value, to, stays, change, children }) {
  return html`
    <div class="card figure">
      <dt>${name}</dt>
      <dd class="value">${to ? html`<${Link} to=${to} stays=${stays}>${value}<//>` : value}</dd>
      ${change && html`<dd>${change}</dd>`}
      ${children && html`<dd class="muted">${children}</dd>`}
    </div>
  `;
}

export function Figures({ children }) {
  return html`<dl class="figures">${children}</dl>`;
}

/**
 * How a figure has moved since the period before: in percent, or for a ratio in percentage points.
 * `from` is the earlier figure as text, if that is to show.
 */
export function Change({ now, before, from, isRatio }) {
  const difference = Number(now) - Number(before ?? 0);
  if (isRatio ? Math.abs(difference) < LEAST_RATIO_CHANGE : !difference) {
    return html`<span class="change">no change</span>`;
  }
  if (isRatio ? typeof before !== "number" : !Number(before)) {
    return html`<span class="change">new</span>`;
  }
  const size = Math.abs(isRatio ? difference : difference / before) * 100;
  const shown = size.toLocaleString("en", { maximumFractionDigits: size < 10 ? 1 : 0 }) + (isRatio ? " pp" : "%");
  return html`<span class="change">${difference > 0 ? "▲ +" : "▼ −"}${shown}</span>${from && ` from ${from}`}`;
}

export function Badge({ tone = "", title, children }) {
  return html`<span class="badge ${tone}" title=${title}>${children}</span>`;
}

/** Where a cost came from, and why it may differ from a bill. */
export function Provenance({ of }) {
  const parts = Object.entries(of.cost_by_provenance ?? {}).map(([name, cost]) => `${name}: ${money(cost, of.currency)}`);
  return html`
    <span class="badges">
      <${Badge} tone=${of.provenance === "unpriced" ? "warn" : ""} title=${parts.join("\n")}>${of.provenance}<//>
      ${of.estimated && html`<${Badge} tone="warn" title="Some of this will not be on a vendor's invoice">estimated<//>`}
      ${of.sampled_upstream && html`<${Badge} tone="warn" title="Traces were dropped upstream, so this is too low">sampled<//>`}
    </span>
  `;
}

/** A bar beside a number that says the same. */
export function Meter({ share, tone = "" }) {
  const width = `${Math.max(0, Math.min(1, share || 0)) * 100}%`;
  return html`<span class="meter ${tone}" aria-hidden="true"><span style=${{ width }}></span></span>`;
}

/** A combination of dimensions' values. */
export function Labels({ values }) {
  return Object.entries(values).map(
    ([name, value]) =>
      html`<span class="label" key=${name}><span class="muted">${name}</span>${" "}<${Name} value=${value} /></span>${" "}`,
  );
}
