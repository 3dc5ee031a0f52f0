"""Output files, which never cost the user an input or an earlier good output."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from streamocc.errors import UserError


def check_distinct(*paths: Path | None) -> None:
    resolved = [path.resolve() for path in paths if path]
    for position, path in enumerate(resolved):
        if path in resolved[:position]:
            raise UserError(f"{path} is named twice: give each output a file of its own")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """The file changes only if the block succeeds. A device, pipe or link is written through."""
    direct = path.is_symlink() or (path.exists() and not path.is_file())
    draft = path if direct else path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            yield file
        if not direct:
            draft.replace(path)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from error
    finally:
        if not direct and draft.exists():
            draft.unlink()
