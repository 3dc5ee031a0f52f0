"""Runs the real command inside the test's process, which saves starting one."""

import json
import sys
from typing import NamedTuple

import pytest

from streamocc.cli.main import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


class Replayed(NamedTuple):
    results: list
    summary: dict
    out: str
    err: str


class Cli:
    def __init__(self, folder, monkeypatch, capsys):
        self.folder, self._monkeypatch, self._capsys = folder, monkeypatch, capsys
        monkeypatch.chdir(folder)
        monkeypatch.setenv("COLUMNS", "200")

    def __call__(self, *arguments):
        self._monkeypatch.setattr(sys, "argv", ["streamocc", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return Outcome(stopped.value.code, *self._capsys.readouterr())

    def succeed(self, *arguments):
        outcome = self(*arguments)
        assert outcome.status == 0, outcome.err
        return outcome

    def refuse(self, *arguments):
        """The message of a command that has to fail, which is its last line."""
        outcome = self(*arguments)
        assert outcome.status == 2, outcome
        *notes, message = outcome.err.splitlines()
        assert message.startswith("streamocc: ") and "Traceback" not in "".join(notes)
        return message

    def replay(self, *arguments):
        results, summary = self.folder / "results.jsonl", self.folder / "summary.json"
        _, out, err = self.succeed("replay", *arguments, "--results", results, "--summary", summary)
        lines = results.read_bytes().splitlines()
        return Replayed(list(map(json.loads, lines)), json.loads(summary.read_text()), out, err)
