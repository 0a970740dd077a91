// The period and the filters that the views share, and where a number leads.

export const TIME_UNITS = ["hour", "day", "week", "month"];
// Each step into a row groups by the first of these that is still free.
const DRILL_ORDER = ["tenant", "agent", "model", "user", "session", "run_id"];

export const selectionOf = ({ range, tz, where }) => ({ range, tz, where });

export const loadPeriod = (api, range, tz) => api.get("period", { range, tz });

/** Gives the period, and the parameters that ask the API for it and for the one before. */
export async function resolve(api, { range, tz, where }) {
  const period = await loadPeriod(api, range, tz);
  const query = { since: period.since, until: period.until, tz, where };
  const compare = period.earlier && `${period.earlier.since}..${period.earlier.until}`;
  return { period, query, compare };
}

/** The filters, with each of these dimensions held to one value. */
export function narrowed(where, values) {
  const others = where.filter((filter) => !Object.hasOwn(values, filter.split("=")[0]));
  return [...others, ...Object.entries(values).map(([name, value]) => `${name}=${value}`)];
}

export function dimensionsOf(about) {
  return about.dimensions.filter((name) => !TIME_UNITS.includes(name));
}

export function freeDimension(about, where) {
  const taken = [...where.map((filter) => filter.split("=")[0]), ...Object.keys(about.bound_to)];
  return DRILL_ORDER.find((name) => !taken.includes(name)) ?? "run_id";
}

/** What a view is grouped by. */
export function groupsOf(about, state) {
  return state.by ? [...new Set(state.by.split(","))] : [freeDimension(about, state.where)];
}

/** The changes of state that select the calls behind a row. */
export function behind(row, by, state) {
  const values = Object.fromEntries(by.filter((name) => !TIME_UNITS.includes(name)).map((name) => [name, row[name]]));
  return { where: narrowed(state.where, values), range: by.some((name) => TIME_UNITS.includes(name)) ? row.range : state.range };
}

export function toRun(id) {
  // A declared run id may name several traces, which the search lists.
  return /^[0-9a-f]{32}$/.test(id) ? { view: "run", run: id } : { view: "search", q: id };
}
