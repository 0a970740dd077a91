// Requests to the service. Paths are relative, so that a proxy may serve the page under a prefix.

const GATEWAY_STATUSES = [502, 503, 504];
const ESCAPE = /\\(?:x(\w{2})|u(\w{4})|U(\w{8})|(.))/g;

export class Unreachable extends Error {
  constructor() {
    super("This will show once the service can be reached.");
  }
}

/** A list becomes a repeated parameter, and what is empty is left out. */
export function withValues(start, changes) {
  const values = new URLSearchParams(start);
  for (const [name, value] of Object.entries(changes)) {
    values.delete(name);
    for (const one of [value].flat().filter(Boolean)) {
      values.append(name, one);
    }
  }
  return values;
}

// Not the document's own URL, which may hold a password that fetch refuses.
function urlOf(path) {
  return new URL(path, location.origin + location.pathname).href;
}

export function apiUrl(path, values = {}) {
  return urlOf(`api/v1/${path}?${withValues("", values)}`);
}

/** A header holds only ASCII, so the service writes other characters as Python's escapes. */
function unescaped(header) {
  return header.replace(ESCAPE, (_, byte, short, long, letter) => {
    if (letter) {
      return letter === "\\" ? letter : " ";
    }
    return String.fromCodePoint(parseInt(byte ?? short ?? long, 16));
  });
}

export async function isReachable(milliseconds) {
  try {
    const reply = await fetch(urlOf("healthz"), { signal: AbortSignal.timeout(milliseconds) });
    return !GATEWAY_STATUSES.includes(reply.status);
  } catch {
    return false;
  }
}

/** The requests for one piece of a view. It collects the notes that come with their answers. */
export class Api {
  notes = new Set();
  #signal;

  constructor(signal) {
    this.#signal = signal;
  }

  withoutNotes() {
    return new Api(this.#signal);
  }

  async get(path, values) {
    let reply, text;
    try {
      reply = await fetch(apiUrl(path, values), { signal: this.#signal });
      text = await reply.text();
    } catch {
      throw new Unreachable();
    }
    if (reply.ok) {
      const note = reply.headers.get("Spantally-Note");
      if (note) {
        this.notes.add(unescaped(note));
      }
      return JSON.parse(text);
    }
    const isOwn = reply.headers.get("Content-Type")?.startsWith("application/json");
    if (reply.status === 503 || (GATEWAY_STATUSES.includes(reply.status) && !isOwn)) {
      throw new Unreachable();
    }
    throw new Error(isOwn ? JSON.parse(text).error : text);
  }
}
