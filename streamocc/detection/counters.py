"""What detection counts."""

from streamocc.activity import Counted

VALUES = Counted(
    "unused_values",
    "Values that did not reach the models: missing or invalid (both imputed), or in a new field.",
    "reason",
    ("missing", "invalid", "unknown_field"),
)
REFITS = Counted("refits", "Refits of the models on the window.")
