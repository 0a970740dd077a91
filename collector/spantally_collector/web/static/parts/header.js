// The top of every view: the search box and the tabs.
import { html } from "../core/html.js";
import { Link, go } from "../core/location.js";
import { focusHeading } from "../core/place.js";
import { Labels } from "./blocks.js";
import { useDraft } from "./fields.js";
import { Freshness } from "./freshness.js";

function SearchBox({ state }) {
  const [text, setText] = useDraft(state.q ?? "");
  const submit = (event) => {
    event.preventDefault();
    if (text.trim()) {
      go({ view: "search", q: text.trim() });
    }
  };
  return html`
    <form role="search" onSubmit=${submit}>
      <input
        type="search"
        aria-label="Search for a trace, run, session or user id"
        placeholder="Trace, run, session or user id"
        autocomplete="off"
        spellcheck=${false}
        value=${text}
        onInput=${(event) => setText(event.target.value)}
      />
      <button>Search</button>
    </form>
  `;
}

function Scope({ about }) {
  if (about.is_bound) {
    return html`<span class="badge scope"><${Labels} values=${about.bound_to} /></span>`;
  }
  return about.is_fleet && html`<span class="badge scope">whole fleet</span>`;
}

export function Header({ about, state, tabs }) {
  const tab = ([name, { title }]) => html`
    <${Link} key=${name} to=${{ view: name }} aria-current=${name === state.view ? "page" : undefined}>${title}<//>
  `;
  return html`
    <header>
      <button type="button" class="skip" onClick=${focusHeading}>Skip to the content</button>
      <div class="masthead">
        <${Link} class="brand" to=${{ view: "spend", where: [] }}>
          <img src="static/icon.svg" alt="" width="22" height="22" />spantally
        <//>
        ${about && html`<${Scope} about=${about} />`}
        ${about?.shows_cost && html`<${SearchBox} state=${state} />`}
        <${Freshness} />
      </div>
      <nav aria-label="Views">${tabs.map(tab)}</nav>
    </header>
  `;
}
