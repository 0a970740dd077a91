// Tables. A column is {heading, cell(row), kind}, where the kind is a class: name, number, text or meter.
import { count } from "../core/format.js";
import { html } from "../core/html.js";
import { Link, go } from "../core/location.js";
import { behind, toRun } from "../core/selection.js";
import { Change, Name } from "./blocks.js";

const MAX_ROWS = 1000;

/** A footer's row is {heading, cells}, with its cells by their columns' headings. */
export function Table({ label, columns, rows, keyOf, footer = [] }) {
  const shown = columns.filter(Boolean);
  const names = Math.max(
    1,
    shown.findIndex((column) => column.kind !== "name"),
  );
  const bodyRow = (row) => html`
    <tr key=${keyOf(row)}>${shown.map((column) => html`<td class=${column.kind}>${column.cell(row)}</td>`)}</tr>
  `;
  const footerRow = ({ heading, cells }) => html`
    <tr>
      <th scope="row" colspan=${names}>${heading}</th>
      ${shown.slice(names).map((column) => html`<td class=${column.kind}>${cells[column.heading]}</td>`)}
    </tr>
  `;
  return html`
    <div class="scroll" tabindex="0" role="group" aria-label=${label}>
      <table style=${{ "--names": names }}>
        <thead>
          <tr>${shown.map((column) => html`<th scope="col" class=${column.kind}>${column.heading}</th>`)}</tr>
        </thead>
        <tbody>
          ${rows.map(bodyRow)}
        </tbody>
        ${footer.length > 0 && html`<tfoot>${footer.map(footerRow)}</tfoot>`}
      </table>
    </div>
  `;
}

export const keyBy = (by) => (row) => JSON.stringify([...by, "currency"].map((name) => row[name]));

/** The columns that name a report's rows. Each leads to that row's spend, and a run's id to the run. */
export function nameColumns(by, state, about) {
  return by.map((name) => {
    const isRun = about.shows_cost && (name === "run_id" || name === "trace_id");
    const target = (row) => (isRun ? toRun(row[name]) : { view: "spend", ...behind(row, by, state) });
    return {
      heading: name,
      kind: "name",
      cell: (row) => html`<${Link} to=${target(row)}><${Name} value=${String(row[name])} /><//>`,
    };
  });
}

/** A column of numbers. If a row has `earlier`, its change shows too. Only the mouse needs `to`, if a name leads there. */
export function numberColumn(heading, field, format, { to, isTabStop = false, isRatio = false } = {}) {
  const cell = (row) => {
    if (row[field] === null) {
      return html`<span class="muted">no data</span>`;
    }
    const text = format(row[field], row.currency);
    return html`
      ${to ? html`<${Link} class="plain" tabindex=${isTabStop ? undefined : -1} to=${to(row)}>${text}<//>` : text}
      ${"earlier" in row && html`<${Change} now=${row[field]} before=${row.earlier?.[field]} isRatio=${isRatio} />`}
    `;
  };
  return { heading, kind: "number", cell };
}

/** Says that a list is cut, and offers more of it. Its length is in the URL, as `parameter`. */
export function More({ shown, parameter = "top", children }) {
  const showMore = (event) => {
    // The button may go, so the table takes the focus.
    event.target.closest("section").querySelector(".scroll").focus({ preventScroll: true });
    go({ [parameter]: Math.min(MAX_ROWS, shown * 10) }, { stays: true });
  };
  return html`
    <p class="more">
      <span class="muted">${children ?? `These are the ${count(shown)} costliest.`}</span>
      ${shown < MAX_ROWS && html`<button type="button" onClick=${showMore}>Show more</button>`}
    </p>
  `;
}
