// Form fields.
import { useLayoutEffect, useState } from "preact/hooks";
import { html } from "../core/html.js";
import { go } from "../core/location.js";

/** What the reader has typed. It starts again from `value` only when that changes. */
export function useDraft(value) {
  const [draft, setDraft] = useState(value);
  useLayoutEffect(() => setDraft(value), [value]);
  return [draft, setDraft];
}

/** Changes the state, and leaves the focus in the field. */
export function choose(changes) {
  go(changes, { stays: true });
}

/** An option is a value, or a value and its text. A chosen value that is not among them is added. */
export function Select({ label, options, value, onChoose, isWide }) {
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  if (!pairs.some(([one]) => one === value)) {
    pairs.unshift([value, value]);
  }
  return html`
    <label class=${isWide ? "field wide" : "field"}>
      <span>${label}</span>
      <select value=${value} onChange=${(event) => onChoose(event.target.value)}>
        ${pairs.map(([one, text]) => html`<option key=${one} value=${one}>${text}</option>`)}
      </select>
    </label>
  `;
}

export function GroupBy({ options, value }) {
  return html`<${Select} label="Group by" options=${options} value=${value} onChoose=${(by) => choose({ by, top: null })} />`;
}

export function Compare({ state }) {
  const change = (event) => choose({ compare: event.target.checked && "1" });
  return html`
    <label class="check" title="From the period before">
      <input type="checkbox" checked=${Boolean(state.compare)} onChange=${change} />
      Show the change
    </label>
  `;
}
