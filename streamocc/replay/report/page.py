"""Puts the page together."""

from collections.abc import Sequence
from importlib.resources import files
from string import Template

import msgspec
from plotly.offline import get_plotlyjs

from streamocc.replay import wording
from streamocc.replay.report.data import describe
from streamocc.replay.summary import Summary
from streamocc.replay.trial import Trial


def render_report(history: str, trials: Sequence[Trial], summaries: Sequence[Summary]) -> str:
    """Users' text travels as JSON alone, and the script sets it as text, never as markup."""
    data = {
        "history": history.encode(errors="replace").decode(),
        "comparison": wording.comparison(summaries),
        "configs": list(map(describe, trials, summaries)),
    }

    def asset(name: str) -> str:
        return (files(__package__) / name).read_text("utf-8")

    return Template(asset("report.html")).substitute(
        style=asset("report.css"),
        data=msgspec.json.encode(data).decode().replace("<", "\\u003c"),
        plotly=get_plotlyjs(),
        script=asset("charts.js") + asset("report.js"),
    )
