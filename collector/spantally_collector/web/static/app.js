// Shows the view that the URL names.
import { render } from "preact";
import { useErrorBoundary, useLayoutEffect } from "preact/hooks";
import { useData } from "./core/data.js";
import { html } from "./core/html.js";
import { useLocation } from "./core/location.js";
import { Empty, Failure, Heading, Loaded } from "./parts/blocks.js";
import { Outage } from "./parts/freshness.js";
import { Header } from "./parts/header.js";
import { Budgets } from "./views/budgets.js";
import { Forecast } from "./views/forecast.js";
import { Run } from "./views/run.js";
import { Runs } from "./views/runs.js";
import { Savings } from "./views/savings.js";
import { Search } from "./views/search.js";
import { Spend } from "./views/spend.js";
import { Statements } from "./views/statements.js";
import { Status } from "./views/status.js";
import { Units } from "./views/units.js";
import { Welcome } from "./views/welcome.js";
import { Why } from "./views/why.js";

const anyone = () => true;
const seesCost = (about) => about.shows_cost;
const seesAll = (about) => !about.is_bound;

const VIEWS = {
  spend: { title: "Spend", View: Spend, isFor: anyone, isTab: true },
  runs: { title: "Runs", View: Runs, isFor: seesCost, isTab: true },
  why: { title: "Why", View: Why, isFor: seesCost, isTab: true },
  savings: { title: "Savings", View: Savings, isFor: seesCost, isTab: true },
  units: { title: "Unit costs", View: Units, isFor: seesCost, isTab: true },
  forecast: { title: "Forecast", View: Forecast, isFor: seesCost, isTab: true },
  budgets: { title: "Budgets", View: Budgets, isFor: seesCost, isTab: true },
  statements: { title: "Statements", View: Statements, isFor: anyone, isTab: true },
  status: { title: "Status", View: Status, isFor: seesAll, isTab: true },
  run: { title: "Run", View: Run, isFor: seesCost },
  search: { title: "Search", View: Search, isFor: seesCost },
};

const loadAbout = (api) => api.get("about");

function Content({ about, state }) {
  const [error, clearError] = useErrorBoundary();
  const view = Object.hasOwn(VIEWS, state.view) ? VIEWS[state.view] : null;
  useLayoutEffect(() => {
    document.title = view ? `${view.title} · spantally` : "spantally";
    clearError();
  }, [state]);

  if (error) {
    return html`<${Heading} title="This could not be shown" /><${Failure} error=${error} />`;
  }
  if (!view?.isFor(about)) {
    const reason = view ? "Your token cannot read this view." : "The link names a view that the page does not have.";
    return html`<${Heading} title="Nothing to show" /><${Empty}>${reason}<//>`;
  }
  const View = state.view === "spend" && !about.has_data ? Welcome : view.View;
  return html`<${View} about=${about} state=${state} />`;
}

function App() {
  const state = useLocation();
  const about = useData(loadAbout);
  const tabs = Object.entries(VIEWS).filter(([, view]) => view.isTab && about.data && view.isFor(about.data));
  return html`
    <${Header} about=${about.data} state=${state} tabs=${tabs} />
    <main>
      <${Outage} />
      <${Loaded} from=${about}>${(data) => html`<${Content} about=${data} state=${state} />`}<//>
    </main>
  `;
}

render(html`<${App} />`, document.getElementById("app"));
