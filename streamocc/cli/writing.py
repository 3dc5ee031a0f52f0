"""Output files, which never cost the user an input or an earlier good output."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from streamocc.errors import UserError

STANDARD_OUTPUT = Path("-")


def check_distinct(inputs: Sequence[Path | None], outputs: Sequence[Path | None]) -> None:
    taken = {path.resolve() for path in inputs if path and path != STANDARD_OUTPUT}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise UserError(f"{path} is named twice: give each output a file of its own")
        taken.add(path.resolve())


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """The file changes only if the block succeeds. A device, pipe or link is written through."""
    if path == STANDARD_OUTPUT:
        yield sys.stdout.buffer
        return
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
