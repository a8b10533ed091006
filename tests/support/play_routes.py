"""The play server in this process, and a client for its routes."""

import json
from contextlib import contextmanager

from starlette.testclient import TestClient

from phantom_gym.browser.play.app import create_app
from phantom_gym.browser.play.lobby import open_lobby
from tests.support.play import reference_steps


class Tab:
    """Like the page, it knows only the last screen that it was sent."""

    def __init__(self, http):
        self.http, self.screen = http, None

    def another(self):
        return Tab(self.http)

    def _shown(self, answer):
        if answer.status_code == 200:
            self.screen = answer.json()
        return answer

    def menu(self):
        return self.http.get("/api/menu").json()

    def visit(self, **address):
        return self._shown(self.http.get("/api/game", params=address))

    def reload(self):
        return self.visit(**self.screen["address"])

    def start(self, scenario, seed=0, **more):
        address = {"scenario": scenario, "seed": seed, **more}
        return self._shown(self.http.post("/api/game/start", params=address, json={}))

    def post(self, route, headers=None, **body):
        body = {"position": self.screen.get("position", "")} | body
        address = self.screen["address"]
        return self.http.post(f"/api/game/{route}", params=address, json=body, headers=headers)

    def call(self, tool, notes="", **arguments):
        return self._shown(self.post("move", tool=tool, arguments=arguments, notes=notes))

    def give_up(self):
        return self._shown(self.post("forfeit"))

    def review(self, move):
        return self.http.get("/api/game/review", params=self.screen["address"] | {"move": move})

    def win(self, scenario, seed=0, **more):
        self.start(scenario, seed, **more)
        options = {"level": more["level"]} if "level" in more else {}
        for step in reference_steps(scenario, seed, **options):
            self.call(step.tool, **step.arguments)
        return self.screen


@contextmanager
def serving(out, scenarios=("frozen-lake",), save=True, **options):
    """Gives a tab. The server has no last word, so its end is the same as a kill."""
    with open_lobby(scenarios, options, out, "human", save) as lobby:
        app = create_app(lobby, "127.0.0.1")
        with TestClient(app, base_url="http://127.0.0.1:8001") as http:
            yield Tab(http)


def saved(out):
    path = out / "runs/human/episodes.jsonl"
    lines = path.read_text().splitlines() if path.exists() else []
    return [(r["seed"], r["status"], len(r["turns"])) for r in map(json.loads, lines)]
