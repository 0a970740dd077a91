// How old the figures are, and whether the service can be reached.
import { useLayoutEffect, useReducer } from "preact/hooks";
import { ageOfFigures, connection, refreshNow, setPaused, watch } from "../core/feeds.js";
import { duration } from "../core/format.js";
import { html } from "../core/html.js";

const RECENT_SECONDS = 15;

function useConnection() {
  const [, redraw] = useReducer((turn) => turn + 1, 0);
  useLayoutEffect(() => watch(redraw), []);
  return { ...connection, age: ageOfFigures() };
}

export function Freshness() {
  const { isPaused, isUnreachable, age } = useConnection();
  const isLive = !isPaused && !isUnreachable;
  const text = isLive && age < RECENT_SECONDS ? "Live" : `${duration(age ?? 0)} old`;
  return html`
    <div class="freshness">
      <span class=${isLive ? "age live" : "age"}>${text}</span>
      <button type="button" class="quiet" onClick=${() => setPaused(!isPaused)}>${isPaused ? "Resume" : "Pause"}</button>
      <button type="button" class="quiet" onClick=${refreshNow}>Refresh</button>
    </div>
  `;
}

export function Outage() {
  const { isUnreachable, age } = useConnection();
  // The age is outside the alert, or a screen reader would announce it each second.
  return (
    isUnreachable &&
    html`
      <p class="notice bad outage">
        <strong role="alert">The service is unreachable.</strong>
        ${age === null ? " " : ` These figures are ${duration(age)} old. `}We will retry every few seconds.
      </p>
    `
  );
}
