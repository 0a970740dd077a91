// The page's state is its URL, so that any view can be bookmarked or sent to someone.
import { h } from "./dom.js";

export const state = () => new URLSearchParams(location.search);

export function withValues(start, changes) {
  const values = new URLSearchParams(start);
  for (const [name, value] of Object.entries(changes)) {
    values.delete(name);
    for (const one of [value].flat().filter(Boolean)) values.append(name, one);
  }
  return values;
}

export function go(changes) {
  history.pushState(null, "", `?${withValues(state(), changes)}`);
  dispatchEvent(new Event("popstate"));
}

export function link(changes, attributes, ...children) {
  const click = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(changes);
  };
  return h("a", { href: `?${withValues(state(), changes)}`, click, ...attributes }, children);
}

export async function api(path, values = {}) {
  const reply = await fetch(`api/v1/${path}?${withValues("", values)}`);
  if (reply.ok) return reply.json();
  const text = await reply.text();
  throw new Error(text.startsWith("{") ? JSON.parse(text).error : text);
}
