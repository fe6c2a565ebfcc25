"""Markdown that is appended as it comes, so that a run that is cut off leaves what it had."""

import contextlib
import traceback
from collections.abc import Iterator
from pathlib import Path

_LONGEST_FAILURE = 3000  # characters


class Report:
    def __init__(self, file: Path) -> None:
        self._file = file
        self.failures: dict[str, list[str]] = {}  # for each message, what failed with it

    def write(self, text: str) -> None:
        text = text.encode(errors="backslashreplace").decode()
        with self._file.open("a", encoding="utf-8") as file:
            print(text, file=file)
        print(text, flush=True)

    def quote(self, text: str) -> None:
        self.write(f"\n```text\n{text.strip()}\n```")

    def row(self, *cells: object) -> None:
        texts = (" ".join(str(cell).replace("|", r"\|").split()) for cell in cells)
        self.write(f"| {' | '.join(texts)} |")

    def table(self, title: str, *columns: str) -> None:
        self.write(f"\n## {title}\n")
        self.row(*columns)
        self.row(*["---"] * len(columns))

    def fail(self, subject: str, error: object) -> str:
        """Keep a failure for `list_failures`, and return the word for its cell."""
        text, half = str(error).strip(), _LONGEST_FAILURE // 2
        if len(text) > _LONGEST_FAILURE:
            text = f"{text[:half]}\n...\n{text[-half:]}"
        self.failures.setdefault(text, []).append(subject)
        return "FAILED"

    @contextlib.contextmanager
    def attempt(self, subject: str) -> Iterator[None]:
        """Go on after any failure of the block."""
        try:
            yield
        except Exception:
            self.fail(subject, traceback.format_exc(limit=-3))

    def list_failures(self) -> None:
        for text, (subject, *others) in self.failures.items():
            self.write(f"\n### FAILED: {subject}" + (f", and {len(others)} more alike" if others else ""))
            self.quote(text)
