"""A real Arize Phoenix, which sums spans, fed stacked instrumentors through spantally."""

import json
import os

from support.harness import CORPUS, free_port, load_case, retag
from support.outside import Service, eventually
from support.parts import program
from support.servers import fetch, serving

TOTALS = json.dumps({"query": "{ projects { edges { node { tokenCountPrompt tokenCountCompletion } } } }"}).encode()


def test_phoenix_shows_the_served_tokens(tmp_path):
    port = free_port()
    settings = {
        "PHOENIX_HOST": "127.0.0.1",
        "PHOENIX_PORT": str(port),
        "PHOENIX_GRPC_PORT": str(free_port()),
        "PHOENIX_WORKING_DIR": str(tmp_path),
        "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
        "PHOENIX_TELEMETRY_ENABLED": "false",
    }
    cases = [load_case(folder) for folder in sorted(CORPUS.glob("*stack*"))]
    cases = [(requests, truth) for requests, truth in cases if not any("resourceLogs" in request for request in requests)]
    # Phoenix leaves embeddings out of its totals.
    cases = [(requests, truth) for requests, truth in cases if truth["expected"]["output"] and "EMBEDDING" not in str(requests)]
    served = [sum(truth["expected"][name] for _, truth in cases) for name in ("input", "output")]
    assert len(cases) >= 4

    def shown():
        projects = json.loads(fetch(f"http://127.0.0.1:{port}/graphql", TOTALS, "application/json"))["data"]["projects"]["edges"]
        return [sum(project["node"][name] for project in projects) for name in ("tokenCountPrompt", "tokenCountCompletion")]

    with (
        serving([program("phoenix"), "serve"], port, tmp_path / "phoenix.log", seconds=240, env=os.environ | settings),
        Service(tmp_path, forward={"endpoint": f"http://127.0.0.1:{port}"}, runs={"grace": "2s"}) as service,
    ):
        for number, (requests, truth) in enumerate(cases):
            service.send(*retag(requests, str(number)), transport=truth["transport"])
        eventually(lambda: shown()[0] >= served[0], 90)
        assert shown() == served
