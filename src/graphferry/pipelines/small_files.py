"""Read the small files that come with a model, up to a limit."""

from pathlib import Path

from graphferry.errors import GraphferryError

MAX_BYTES = 8 << 20


def read_small_file(file: Path, limit: int = MAX_BYTES) -> bytes:
    try:
        if file.exists() and not file.is_file():
            raise GraphferryError(f"{file} is not a file")
        with file.open("rb") as stream:
            data = stream.read(limit + 1)
    except OSError as error:
        raise GraphferryError(f"cannot read {file}: {error.strerror}") from None
    if len(data) > limit:
        raise GraphferryError(f"{file} is larger than the limit of {limit >> 20} MiB")
    return data


def read_small_text(file: Path, limit: int = MAX_BYTES) -> str:
    try:
        return read_small_file(file, limit).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise GraphferryError(f"{file} is not UTF-8, at byte {error.start}: save it as UTF-8") from None
