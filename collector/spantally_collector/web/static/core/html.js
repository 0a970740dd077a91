// Values in a template become text or attributes, so a name from telemetry is never markup.
import htm from "htm";
import { h } from "preact";

export const html = htm.bind(h);

/** The items with a separator between each two. */
export function joined(items, separator = ", ") {
  return items.flatMap((item, place) => (place ? [separator, item] : [item]));
}
