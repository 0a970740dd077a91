// One run's tree, as `spantally explain` draws it.
import { card, count, h, money, muted, provenance } from "./dom.js";
import { api, link } from "./state.js";

const usage = (counts) => Object.entries(counts).map(([name, number]) => `${name} ${count(number)}`).join(", ") || "no usage";

function call(node, isOpen) {
  const facts = {
    Usage: [usage(node.usage)],
    Records: node.is_forgotten ? ["forgotten, after runs.remember"] : node.views.map((view) =>
      `${view.kind} ${view.id}${view.other_run ? ` in run ${view.other_run}` : ""} from ${view.emitter}, read as ${view.dialect}: ${usage(view.usage)}`),
    Rules: node.rules,
    Labels: node.labels.map((label) => `${label.dimension} = ${label.value}${label.from ? `, from ${label.from}` : ""}`),
    Price: [
      ...node.arithmetic.map((line) => `${count(line.quantity)} ${line.of} × ${line.rate} / ${count(line.per)} = ${line.amount}`),
      node.our_cost && `our own figure is ${node.our_cost}; the emitter's comes first`,
      node.prices_have_changed && "the prices have changed since",
      `${node.cost} ${node.currency} ${[node.source, node.revision].join(" ")}`,
    ].filter(Boolean),
  };
  const listed = Object.entries(facts).filter(([, lines]) => lines.length);
  return h("details", { open: isOpen },
    h("summary", {}, h("strong", {}, node.model), ` ${money(node.cost, node.currency)} `, provenance(node), node.outcome === "error" && h("span", { class: "bad" }, " failed")),
    h("dl", {}, listed.map(([name, lines]) => [h("dt", {}, name), h("dd", {}, lines.map((line) => h("div", {}, line)))])));
}

function span(node) {
  const labels = Object.entries(node.labels).map(([name, value]) => `${name} = ${value}`).join(", ");
  return [`${node.kind} `, h("code", { class: "muted" }, node.id), ` ${labels}`, node.note && muted(`${usage(node.usage)}; ${node.note}`)];
}

export async function run(name) {
  const found = await api(`runs/${encodeURIComponent(name)}`);
  const lists = [h("ul", { class: "tree" })], first = found.nodes.find((node) => node.kind === "call");
  for (const node of found.nodes) {
    const children = h("ul");
    lists[node.depth].append(h("li", {}, node.kind === "call" ? call(node, node === first) : span(node), children));
    lists[node.depth + 1] = children;
  }
  return [
    h("p", {}, link({ run: "" }, {}, "← Back")),
    card(`Run ${found.run} (${found.ended})`,
      found.totals.map((row) => h("p", {}, `${count(row.calls)} calls, ${money(row.cost, row.currency)} `, provenance(row))),
      lists[0],
      found.calls_left_out > 0 && muted(`${count(found.calls_left_out)} cheaper calls are left out.`)),
  ];
}
