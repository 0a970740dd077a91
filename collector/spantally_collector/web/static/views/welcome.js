// What an empty ledger shows: how to connect an exporter.
import { html } from "../core/html.js";
import { Link } from "../core/location.js";
import { Card, Heading, Snippet } from "../parts/blocks.js";

const ANY_ADDRESS = /^(0\.0\.0\.0|\[::\])/;

export function Welcome({ about }) {
  const urlOf = (address) => `${about.scheme}://${address.replace(ANY_ADDRESS, location.hostname)}`;
  const settings = [
    `export OTEL_EXPORTER_OTLP_ENDPOINT=${urlOf(about.addresses.http)}`,
    "export OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf",
    "export OTEL_TRACES_SAMPLER=always_on",
  ];
  return html`
    <${Heading} title="No model calls yet">The first one shows here within seconds.<//>
    <${Card} title="Connect an agent">
      <p>Set these where your agent runs, and make a model call.</p>
      <${Snippet} text=${settings.join("\n")} />
      <p>For gRPC, the endpoint is <code>${urlOf(about.addresses.grpc)}</code>.</p>
      ${
        !about.is_bound &&
        html`<p>If you are sending already, <${Link} to=${{ view: "status" }}>Status<//> says what arrived.</p>`
      }
      <p>To see sample data, run <code>spantally demo --serve</code>.</p>
    <//>
  `;
}
