"""The `fever_score` metric's repository: a static Space, which is where `evaluate.load` looks."""

from pathlib import Path

from huggingface_hub import SpaceCard, SpaceCardData

from fv_harness._util.resources import shipped
from fv_harness.errors import FvError
from fv_harness.hub.cards import render_card, template
from fv_harness.hub.repository import Repository

METRIC = "fever_score"


def metric_repository(repo_id: str) -> Repository:
    """The metric's code, its card, and the page that the Space shows."""
    owner, _, name = repo_id.partition("/")
    if name != METRIC:
        raise FvError(f"evaluate finds a metric's code by its repository's name. Publish it as {owner}/{METRIC}.")
    snippet = template("metric_snippet.txt").render(repo_id=repo_id).strip()
    metadata = SpaceCardData(
        title="FEVER score", sdk="static", license="apache-2.0", tags=["evaluate", "metric", "fact-verification"]
    )
    files: dict[str, Path | bytes] = {path.name: path for path in sorted((shipped("hub_cards") / METRIC).glob("*.py"))}
    files["README.md"] = render_card(SpaceCard, "metric.md", metadata, snippet=snippet)
    files["index.html"] = template("metric.html").render(snippet=snippet).encode()
    return Repository(repo_id, "space", files)
