// What was not counted and how to fix it, with what is worth the most money first.
import { useData } from "../core/data.js";
import { capitalised, count, dateTime, money, plural } from "../core/format.js";
import { html, joined } from "../core/html.js";
import { Link } from "../core/location.js";
import { Card, Empty, Heading, Loaded, Name, Prose, Snippet } from "../parts/blocks.js";
import { Table } from "../parts/table.js";

const loadStatus = (api) => api.get("status");
const worthOf = (found) => (Number(found.worth_usd) ? `about ${money(found.worth_usd, "USD")}` : "");
const number = (heading, field) => ({ heading, kind: "number", cell: (row) => count(row[field]) });

function Problem({ problem, state }) {
  const title = capitalised(problem.cause.replaceAll("_", " "));
  const subjectOf = (one) => `${one.emitter} ${one.detail}`.trim();
  const columns = [
    { heading: "Case", kind: "labels", cell: subjectOf },
    worthOf(problem) && { heading: "Worth", kind: "number", cell: worthOf },
    number("Times", "count"),
  ];
  return html`
    <${Card} title=${title} aside=${html`<span class="amount">${worthOf(problem)}</span>`}>
      <p><${Prose} text=${problem.meaning} /></p>
      <p class="muted">
        <code>${problem.cause}</code>, ${plural(problem.count, "time")}, last at ${dateTime(problem.last_seen, state.tz)}
      </p>
      ${
        problem.cases.some(subjectOf) &&
        html`<${Table} label=${title} columns=${columns} rows=${problem.cases} keyOf=${subjectOf} />`
      }
      <p><strong>To do:</strong> <${Prose} text=${problem.advice} /></p>
      <${Snippet} text=${problem.yaml} />
    <//>
  `;
}

function Sender({ sender, state }) {
  return html`
    <${Card} title=${html`Missing calls from <${Name} value=${sender.service} />`}>
      <p>
        Since ${dateTime(sender.since, state.tz)}, its metrics show ${plural(sender.in_metrics, "output token")}, and${" "}
        its calls ${count(sender.counted)}.
      </p>
      <p><strong>To do:</strong> <${Prose} text=${sender.advice} /></p>
    <//>
  `;
}

function Label({ label }) {
  const range = label.since ? `${label.since.slice(0, 10)}..${new Date().toISOString().slice(0, 10)}` : "all";
  const calls = { view: "spend", range, tz: "UTC" };
  const other = html`<${Link} to=${{ ...calls, where: [], by: label.label }}>${count(label.other)} as other<//>`;
  const toUnknown = { ...calls, where: `${label.label}=unknown`, by: "service" };
  const unknown = html`<${Link} to=${toUnknown}>${count(label.unknown)} as unknown<//>`;
  const when = label.since ? `since ${label.since.slice(0, 10)}` : "in all time";
  const keys = label.keys.map((key) => html`<code>${key}</code>`);
  const shown = joined([label.other > 0 && other, label.unknown > 0 && unknown].filter(Boolean), " and ");
  return html`
    <${Card} title="The ${label.label} label">
      <p>Of ${plural(label.calls, "call")} ${when}, the counters show ${shown}.</p>
      ${keys.length > 0 && html`<p>These keys look like it, and are not read: ${joined(keys)}</p>`}
      <${Snippet} text=${label.yaml} />
    <//>
  `;
}

function Emitters({ emitters }) {
  const columns = [
    { heading: "Emitter", kind: "name", cell: (row) => html`<${Name} value=${row.emitter} />` },
    number("Calls", "calls"),
    number("Records", "records"),
    number("With twins", "with_twins"),
    number("Without usage", "without_usage"),
    number("Unpriced", "unpriced"),
  ];
  const toSpend = { view: "spend", range: "all", where: [], by: "emitter" };
  return html`
    <${Card} title="Emitters" aside=${html`<${Link} to=${toSpend}>Spend by emitter<//>`}>
      ${
        emitters.length
          ? html`<${Table} label="Emitters" columns=${columns} rows=${emitters} keyOf=${(row) => row.emitter} />`
          : html`<p class="muted">Nothing has been counted yet.</p>`
      }
    <//>
  `;
}

function Queues({ status: { pending_calls: pending, unresolved_runs: unresolved, forward, replica } }) {
  const queue = (name, size, failure) =>
    html`<dt>${name}</dt><dd>${size} ${failure && html`<span class="bad">${failure}</span>`}</dd>`;
  return html`
    <${Card} title="Waiting now">
      <dl class="pairs">
        ${queue("For their labels", plural(pending, "call"))}
        ${forward && queue("For the backend", plural(forward.outbox_records, "record"), forward.failure)}
        ${replica && queue("For PostgreSQL", plural(replica.backlog, "change"), replica.failure)}
        ${
          unresolved.length > 0 &&
          queue("For the next start", `${plural(unresolved.length, "run")} that a fault stopped:`, unresolved.join(", "))
        }
      </dl>
    <//>
  `;
}

export function Status({ about, state }) {
  const found = useData(loadStatus);
  const content = (status) => html`
    ${!status.problems.length && !status.senders.length && html`<${Empty}>No problems have been found.<//>`}
    ${status.problems.map((problem) => html`<${Problem} key=${problem.cause} problem=${problem} state=${state} />`)}
    ${status.senders.map((sender) => html`<${Sender} key=${sender.service} sender=${sender} state=${state} />`)}
    ${status.labels.map((label) => html`<${Label} key=${label.label} label=${label} />`)}
    <${Emitters} emitters=${status.emitters} />
    <${Queues} status=${status} />
  `;
  return html`
    <${Heading} title="Status">
      ${about.is_fleet ? "This instance's problems" : "Problems"} of all time, the costliest first (${state.tz})
    <//>
    <${Loaded} from=${found}>${content}<//>
  `;
}
