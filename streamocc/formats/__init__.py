"""JSON messages and files, to and from columns."""
