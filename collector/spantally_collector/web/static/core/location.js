// The page's state is its URL, so that any view can be bookmarked or sent to someone.
import { useLayoutEffect, useState } from "preact/hooks";
import { withValues } from "./api.js";
import { html } from "./html.js";
import { placeNow, returnTo, startAtTop } from "./place.js";

// These stay when the view changes.
const SHARED = ["range", "tz", "where", "compare"];
const MOVED = "spantally:moved";

function readState() {
  const values = new URLSearchParams(location.search);
  const state = { range: "7d", ...Object.fromEntries(values), where: values.getAll("where") };
  return { ...state, view: state.view ?? (state.run ? "run" : "spend") };
}

/** The present URL with some changes. A change of `view` drops what belonged to the old view. */
export function hrefOf(changes) {
  const kept = [...new URLSearchParams(location.search)].filter(([name]) => !("view" in changes) || SHARED.includes(name));
  return `?${withValues(kept, changes)}`;
}

function savePlace() {
  history.replaceState({ ...history.state, place: placeNow() }, "");
}

/** With `stays`, the scroll and the focus are left alone. With `replaces`, Back skips the present state. */
export function go(changes, { stays = false, replaces = false } = {}) {
  if (replaces) {
    history.replaceState({ hasPrevious: hasPrevious() }, "", hrefOf(changes));
  } else {
    savePlace();
    history.pushState({ hasPrevious: true }, "", hrefOf(changes));
  }
  dispatchEvent(new CustomEvent(MOVED, { detail: stays ? null : startAtTop }));
}

/** Whether Back leads to another state of this page. */
export function hasPrevious() {
  return Boolean(history.state?.hasPrevious);
}

export function useLocation() {
  const [{ state, arrive }, setCurrent] = useState(() => ({ state: readState(), arrive: restorePlace }));
  useLayoutEffect(() => {
    addEventListener(MOVED, (event) => setCurrent({ state: readState(), arrive: event.detail }));
    addEventListener("popstate", () => setCurrent({ state: readState(), arrive: restorePlace }));
    addEventListener("beforeunload", savePlace);
  }, []);
  useLayoutEffect(() => arrive?.(), [state]);
  return state;
}

function restorePlace() {
  return history.state?.place ? returnTo(history.state.place) : scrollTo(0, 0);
}

export function isPlainClick(event) {
  return !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey);
}

export function Link({ to, stays, children, ...attributes }) {
  const follow = (event) => {
    if (isPlainClick(event)) {
      event.preventDefault();
      go(to, { stays });
    }
  };
  return html`<a href=${hrefOf(to)} onClick=${follow} ...${attributes}>${children}</a>`;
}

history.scrollRestoration = "manual";

// Days differ by time zone, so every link names one.
if (!readState().tz) {
  history.replaceState(history.state, "", hrefOf({ tz: Intl.DateTimeFormat().resolvedOptions().timeZone }));
}
