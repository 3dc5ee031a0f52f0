"""A replay's summary, for a terminal."""

from rich.console import Group, RenderableType

from streamocc.detection.warm_up import WARM_UP
from streamocc.evaluation.display import confusion_table
from streamocc.replay.summary import Summary


def render_summary(summary: Summary) -> RenderableType:
    lines: list[RenderableType] = [
        f"{summary.events:,} events: {summary.scored:,} scored, {summary.flagged:,} flagged. "
        f"{summary.rejected:,} rejected."
    ]
    unused = [f"{count:,} {why}" for why, count in summary.unused_values.items() if count]
    if unused:
        lines.append(f"Values not used: {', '.join(unused)}.")
    if not summary.scored:
        lines.append(f"The first {WARM_UP} events only warm the models up: replay a longer file.")
    elif sum(summary.confusion):
        curves = {"ROC-AUC": summary.roc_auc, "average precision": summary.average_precision}
        lines.append(confusion_table(summary.confusion, **curves))
    else:
        lines.append("No labels to judge by. If the file has them, name the column in input.label.")
    return Group(*lines)
