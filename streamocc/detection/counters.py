"""What detection counts."""

from streamocc.activity import Counted

VALUES = Counted(
    "unused_values",
    "Values that did not reach the models: missing or invalid (both imputed), or in a new field.",
    "reason",
    ("missing", "invalid", "unknown_field"),
)
REFITS = Counted("refits", "Refits of the partition's models or of one key's.")
DEGENERATE_REFITS = Counted(
    "degenerate_refits",
    "Refits on identical rows (handled), or of a Deep SVDD that collapsed (refused).",
    "cause",
    ("identical_rows", "collapsed"),
)
INCIDENTS = Counted("incidents", "Runs of flags that began.")
EVICTIONS = Counted("key_evictions", "Keys whose model was dropped to make room for a new key.")
BASELINE_CHANGES = Counted("baseline_changes", "Lasting changes that became the new normal.")

ALL = (VALUES, REFITS, DEGENERATE_REFITS, INCIDENTS, EVICTIONS, BASELINE_CHANGES)
