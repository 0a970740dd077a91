// A uPlot chart that follows its box and the colour scheme.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import { amount, compact } from "../core/format.js";
import { html } from "../core/html.js";

const HEIGHT = 230;
const DARK = matchMedia("(prefers-color-scheme: dark)");

/** A canvas cannot read the style sheet. */
export function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

function options(labels, width) {
  const axis = { stroke: colour("muted"), font: `12px ${getComputedStyle(document.body).fontFamily}`, ticks: { show: false } };
  const tick = (value) => (value && value < 0.01 ? amount(value) : compact(value));
  return {
    width,
    height: HEIGHT,
    padding: [10, 12, 0, 0],
    legend: { show: false },
    cursor: { show: false },
    scales: {
      x: { time: false, range: [-0.5, labels.length - 0.5] },
      y: { range: (_, lowest, highest) => [0, highest * 1.05 || 1] },
    },
    axes: [
      {
        ...axis,
        size: 28,
        space: 64,
        grid: { show: false },
        incrs: [1, 2, 3, 4, 6, 7, 12, 14, 24, 48, 100, 200],
        values: (_, places) => places.map((place) => labels[place]),
      },
      { ...axis, size: 52, space: 40, grid: { stroke: colour("line"), width: 1 }, values: (_, values) => values.map(tick) },
    ],
  };
}

/**
 * `lines` are lists with a value for each label, and `describe()` gives uPlot's `series` and `bands` for them.
 * The children lie over the plotted area.
 */
export function Plot({ labels, lines, describe, children }) {
  const box = useRef();
  const [area, setArea] = useState({});
  useLayoutEffect(() => {
    const holder = box.current;
    let plot;
    const draw = () => {
      const { series, bands } = describe();
      const hooks = { setSize: [({ bbox }) => setArea(inPixels(bbox))] };
      const settings = { ...options(labels, holder.clientWidth), series: [{}, ...series], bands, hooks };
      plot?.destroy();
      plot = new uPlot(settings, [labels.map((_, place) => place), ...lines], holder);
    };
    const sizes = new ResizeObserver(() => plot.width !== holder.clientWidth && draw());
    draw();
    sizes.observe(holder);
    DARK.addEventListener("change", draw);
    return () => {
      sizes.disconnect();
      DARK.removeEventListener("change", draw);
      plot.destroy();
    };
  }, [JSON.stringify([labels, lines])]);

  return html`
    <div class="plot" style=${{ height: `${HEIGHT}px` }}>
      <div class="canvas" ref=${box} aria-hidden="true"></div>
      <div class="over" style=${area}>${children}</div>
    </div>
  `;
}

function inPixels(box) {
  return Object.fromEntries(["left", "top", "width", "height"].map((side) => [side, `${box[side] / uPlot.pxRatio}px`]));
}
