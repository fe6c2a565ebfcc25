"""Configuration files in protobuf's text format, within limits."""

from pathlib import Path

from google.protobuf import text_format
from google.protobuf.message import Message

from graphferry.errors import GraphferryError

MAX_BYTES = 1 << 20
MAX_LINES = MAX_TOKENS = 50_000  # the parser is written in Python, and takes 2 µs for each
MAX_BACKSLASHES = 32  # in a row: the parser's time grows with the square of their number


def read_text(file: Path, name: str) -> str:
    """`name` is what messages call the file."""
    if not file.exists():
        raise GraphferryError(f"{name} does not exist")
    if not file.is_file():
        raise GraphferryError(f"{name}: expected a file")
    with file.open("rb") as stream:
        return decoded(stream.read(MAX_BYTES + 1), name)


def decoded(contents: bytes, name: str) -> str:
    if len(contents) > MAX_BYTES:
        raise GraphferryError(f"{name}: expected a file of at most {MAX_BYTES} bytes")
    try:
        return contents.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError:
        raise GraphferryError(f"{name} is not UTF-8 text") from None


def parse_into(message: Message, text: str) -> None:
    """Nesting needs no limit: none of our messages holds its own kind, and unknown fields are refused."""
    lines = text.split("\n")
    _check_length(lines)
    try:
        text_format.Parse(text, message)
    except text_format.ParseError as error:
        # It quotes the whole line, which may be the whole file, in front of the cause.
        line = lines[(error.GetLine() or 1) - 1]
        raise GraphferryError(for_a_log(str(error).replace(f"'{line}': ", "", 1))) from None
    except ValueError as error:  # a number that no enum can hold
        raise GraphferryError(for_a_log(str(error))) from None


def for_a_log(text: str) -> str:
    """Make a message that quotes a file printable, and short."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text[:500])[:500]


def _check_length(lines: list[str]) -> None:
    if len(lines) > MAX_LINES:
        raise GraphferryError(f"expected fewer than {MAX_LINES} lines")
    tokenizer = text_format.Tokenizer(lines)
    for _ in range(MAX_TOKENS):
        if "\\" * (MAX_BACKSLASHES + 1) in tokenizer.token:
            raise GraphferryError(f"expected at most {MAX_BACKSLASHES} backslashes in a row")
        tokenizer.NextToken()
        if tokenizer.AtEnd():
            return
    raise GraphferryError(f"expected at most {MAX_TOKENS} tokens, such as names, numbers and brackets")
