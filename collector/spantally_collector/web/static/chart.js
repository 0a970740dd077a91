// Stacked bars of cost over time.
import { h, money, short, svg } from "./dom.js";

const HEIGHT = 210, LEFT = 48, BOTTOM = 22, TOP = 8, MAX_SERIES = 5, MAX_BARS = 1500;

// Every hour, day or month from the first to the last, so that a quiet one shows as a gap.
function everyPeriod(names, unit) {
  const [first, last] = [names[0], names.at(-1)].map((name) => new Date(unit === "hour" ? `${name}:00Z` : name));
  const all = [];
  for (const at = first; at <= last && all.length < MAX_BARS; ) {
    all.push(at.toISOString().slice(0, names[0].length));
    if (unit === "month") at.setUTCMonth(at.getUTCMonth() + 1);
    else at.setUTCHours(at.getUTCHours() + (unit === "day" ? 24 : 1));
  }
  return all.length < MAX_BARS ? all : [...new Set(names)];
}

// `totals` has a row for each period, and `parts` divides them among the largest values of a dimension.
export function chart(totals, parts, unit, dimension, series) {
  const periodOf = (row) => row[unit].slice(0, 13);
  const periods = everyPeriod(totals.map(periodOf).sort(), unit);
  const bars = new Map(periods.map((period) => [period, Array(MAX_SERIES + 1).fill(0)]));
  for (const row of totals) bars.get(periodOf(row))[MAX_SERIES] += Number(row.cost ?? row.price);
  const highest = Math.max(...[...bars.values()].map((bar) => bar[MAX_SERIES])) || 1;
  for (const row of parts.filter((row) => bars.has(periodOf(row)))) {
    bars.get(periodOf(row))[series.indexOf(row[dimension])] += Number(row.cost ?? row.price);
    bars.get(periodOf(row))[MAX_SERIES] -= Number(row.cost ?? row.price);
  }
  const names = Object.assign([...series], { [MAX_SERIES]: series.length ? "all others" : "all" });
  const width = Math.max(280, document.querySelector("main").clientWidth - 34);
  const step = [1, 2, 5, 10].map((size) => size * 10 ** Math.floor(Math.log10(highest / 4))).find((size) => size * 4 >= highest);
  const lines = Math.ceil(highest / step), y = (cost) => HEIGHT - BOTTOM - (cost / (step * lines)) * (HEIGHT - BOTTOM - TOP);
  const slot = (width - LEFT) / periods.length, thickness = Math.min(slot * 0.75, 70), labelEvery = Math.ceil(70 / slot);
  const used = new Set();

  const grid = Array.from({ length: lines + 1 }, (_, line) => [
    svg("line", { x1: LEFT, x2: width, y1: y(line * step), y2: y(line * step) }),
    svg("text", { x: LEFT - 6, y: y(line * step) + 4, "text-anchor": "end" }, short(line * step)),
  ]);
  const columns = periods.map((period, place) => {
    const middle = LEFT + slot * (place + 0.5);
    let below = 0;
    const stack = bars.get(period).map((cost, index) => {
      if (cost < highest * 1e-9) return null;
      used.add(index);
      below += cost;
      const box = { x: middle - thickness / 2, width: thickness, y: y(below), height: y(below - cost) - y(below), class: `c${index}` };
      return svg("rect", box, svg("title", {}, `${period} ${names[index]}: ${money(cost, totals[0].currency)}`));
    });
    const label = { hour: `${period.slice(11)}:00`, day: period.slice(5), month: period }[unit];
    return [stack, place % labelEvery === 0 && svg("text", { x: middle, y: HEIGHT - 5, "text-anchor": "middle" }, label)];
  });
  return [
    svg("svg", { class: "chart", viewBox: `0 0 ${width} ${HEIGHT}`, role: "img", "aria-label": `Cost by ${unit}` }, grid, columns),
    h("div", { class: "row" }, [...used].sort().map((index) => h("span", { class: `key c${index}` }, names[index]))),
  ];
}

export { MAX_SERIES };
