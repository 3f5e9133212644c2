"""Writing a file whole or not at all."""

import os
import secrets
import stat
from pathlib import Path

from loopdeck.model.errors import Refusal


def write_atomic(path: Path, content: str | bytes) -> None:
    """After a crash the file is either the old or the new one. Its permissions are kept, and so is a symlink."""
    data = content.encode(errors="replace") if isinstance(content, str) else content
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".loopdeck-{secrets.token_hex(6)}.tmp")
    try:
        exists = target.is_file()
        if exists and target.read_bytes() == data:
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            if exists:
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise Refusal(f"Cannot write {path}: {error.strerror}. Fix that and try again.") from error
