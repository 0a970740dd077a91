// Budgets, the status with its advice, and how to connect an exporter.
import { card, count, h, money, muted, table } from "./dom.js";
import { api } from "./state.js";

const yaml = (text) => text && h("pre", {}, text);
const worth = (found) => (Number(found.worth_usd) ? `, about ${money(found.worth_usd, "USD")}` : "");

export async function budgets() {
  const found = await api("budgets");
  if (!found.length) {
    const example = "budgets:\n  limits:\n    - {name: daily, per: tenant, period: day, cost: 50}\n    - {name: runaway, per: run, cost: 5}";
    return card("No budgets yet", muted("Add some to the config. It is reloaded by itself."), yaml(example));
  }
  return found.map((budget) => {
    const amount = (number) => (budget.unit === "tokens" ? `${count(number)} tokens` : money(number, budget.unit));
    const share = (entry) => entry.spent / budget.limit;
    const level = (entry) => (share(entry) >= 1 ? "bad" : share(entry) >= 0.8 && "warn");
    return card(`${budget.name}: ${amount(budget.limit)} for ${budget.per === "whole company" ? "the" : "each"} ${budget.per}${budget.period ? ` in ${budget.period}` : ""}`,
      budget.highest.length > 0 && table([
        [budget.per, (entry) => entry.value],
        ["Spent", (entry) => amount(entry.spent), true],
        ["Used", (entry) => h("span", { class: level(entry) }, `${Math.floor(share(entry) * 100)}%`), true],
        ["", (entry) => h("progress", { max: 1, value: Math.min(1, share(entry)), class: level(entry) })],
      ], budget.highest),
      budget.times_exceeded !== null && muted(`Times that the limit was reached: ${count(budget.times_exceeded)}.`));
  });
}

export async function status() {
  const found = await api("status");
  const columns = { Records: "records", Calls: "calls", "With twins": "with_twins", "Without usage": "without_usage", Unpriced: "unpriced" };
  const queue = (title, waiting, failure) => card(title, h("p", {}, `Waiting: ${count(waiting)}. `, h("span", { class: "bad" }, failure)));
  return [
    card("Emitters",
      table([["Emitter", (row) => row.emitter], ...Object.entries(columns).map(([heading, field]) => [heading, (row) => count(row[field]), true])], found.emitters),
      muted(`The figures are of all time. Calls that wait for their labels now: ${count(found.pending_calls)}.`)),
    found.problems.map((problem) => card(`${problem.cause} (${count(problem.count)}${worth(problem)})`,
      h("p", {}, problem.meaning),
      problem.cases.map((one) => muted(`${count(one.count)} × ${one.emitter} ${one.detail}${worth(one)}`)),
      h("p", {}, problem.advice), yaml(problem.yaml))),
    found.senders.map((sender) => card(sender.service,
      h("p", {}, `Since ${sender.since.slice(0, 10)}, its metrics show ${count(sender.in_metrics)} output tokens, and its calls ${count(sender.counted)}. ${sender.advice}`))),
    found.labels.map((label) => card(`The ${label.label} label`,
      h("p", {}, `Of ${count(label.calls)} calls ${label.since ? `since ${label.since.slice(0, 10)}` : "in all time"}, the counters show ${count(label.other)} as other and ${count(label.unknown)} as unknown.`),
      label.keys.length > 0 && muted(`These keys look like it, and are not read: ${label.keys.join(", ")}`), yaml(label.yaml))),
    found.forward && queue("Records for the backend", found.forward.outbox_records, found.forward.failure),
    found.replica && queue("Changes for PostgreSQL", found.replica.backlog, found.replica.failure),
  ];
}

export function welcome({ addresses, scheme }) {
  const url = (address) => `${scheme}://${address.replace(/^(0\.0\.0\.0|\[::\])/, location.hostname)}`;
  return card("No model calls yet",
    h("p", {}, "Set these where your agent runs, and make a model call. It shows here within seconds."),
    yaml(`export OTEL_EXPORTER_OTLP_ENDPOINT=${url(addresses.http)}\nexport OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf\nexport OTEL_TRACES_SAMPLER=always_on`),
    muted(`For gRPC, the endpoint is ${url(addresses.grpc)}. If you are sending already, Status says what arrived. To see sample data, run spantally demo.`));
}
