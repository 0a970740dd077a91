// Keeps each piece of the page fresh, and watches whether the service can be reached.
import { Api, Unreachable, isReachable } from "./api.js";

const REFRESH_MS = 10_000;
// A slow question is asked more seldom, so that an open page keeps the service busy for a tenth of the time at most.
const REST_FACTOR = 10;
const PROBE_EVERY_MS = 3000;
const PROBE_TIMEOUT_MS = 5000;
// Ending a request ends its report's process, and a new one takes longer to start than most reports take to finish.
const ABORT_AFTER_MS = 1000;

const feeds = new Set();
const watchers = new Set();
let isProbing = false;

export const connection = { isUnreachable: false, isPaused: false };

function announce() {
  watchers.forEach((watcher) => watcher());
}

/** Calls `watcher` each second and on each change. Returns the function that stops that. */
export function watch(watcher) {
  watchers.add(watcher);
  return () => watchers.delete(watcher);
}

export class Feed {
  #load;
  #show;
  #request = null;
  #dueAt = 0;

  /** `last` is an earlier answer to the same question, if there is one: {data, notes, updatedAt}. */
  constructor(load, show, last) {
    this.#load = load;
    this.#show = show;
    this.last = last;
    feeds.add(this);
    this.refresh();
  }

  get isDue() {
    return Date.now() >= this.#dueAt;
  }

  async refresh() {
    if (this.#request) {
      return;
    }
    const request = new AbortController();
    const api = new Api(request.signal);
    const startedAt = Date.now();
    let error = null;
    let data;
    this.#request = request;
    try {
      data = await this.#load(api);
    } catch (caught) {
      error = caught;
    }
    if (this.#request !== request) {
      return;
    }
    this.#request = null;
    this.#dueAt = Date.now() + Math.max(REFRESH_MS, REST_FACTOR * (Date.now() - startedAt));
    if (error instanceof Unreachable) {
      connection.isUnreachable = true;
      error = this.last ? null : error;
    } else if (!error) {
      this.last = { data, notes: [...api.notes], updatedAt: Date.now() };
    }
    this.#show(this.last, error);
    announce();
  }

  /** A request from before an outage may never be answered. */
  restart() {
    this.#request?.abort();
    this.#request = null;
    this.refresh();
  }

  stop() {
    const request = this.#request;
    setTimeout(() => request?.abort(), ABORT_AFTER_MS);
    this.#request = null;
    feeds.delete(this);
  }
}

/** The age of the oldest figure on the page, in seconds, or null if it has none. */
export function ageOfFigures() {
  const times = [...feeds].filter((feed) => feed.last).map((feed) => feed.last.updatedAt);
  return times.length ? (Date.now() - Math.min(...times)) / 1000 : null;
}

export function setPaused(isPaused) {
  connection.isPaused = isPaused;
  announce();
}

async function probe() {
  if (isProbing || document.hidden) {
    return;
  }
  isProbing = true;
  const isUp = await isReachable(PROBE_TIMEOUT_MS);
  isProbing = false;
  if (isUp && connection.isUnreachable) {
    feeds.forEach((feed) => feed.restart());
  }
  connection.isUnreachable = !isUp;
  announce();
}

export function refreshNow() {
  if (connection.isUnreachable) {
    probe();
  } else {
    feeds.forEach((feed) => feed.refresh());
  }
}

function tick() {
  if (!document.hidden && !connection.isPaused && !connection.isUnreachable) {
    [...feeds].filter((feed) => feed.isDue).forEach((feed) => feed.refresh());
  }
  announce();
}

setInterval(tick, 1000);
setInterval(probe, PROBE_EVERY_MS);
addEventListener("online", refreshNow);
