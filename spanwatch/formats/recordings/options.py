"""What a user may say about a file that does not explain itself."""

from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from spanwatch.errors import InputError


@dataclass(frozen=True)
class ReadOptions:
    separator: str | None = None  # one character, of which a space stands for any run of blanks
    header_row: int | None = None  # the line of the names, counted from 1, or 0 where there is none
    time_column: str | None = None  # a name, or a position counted from 1
    encoding: str = "utf-8-sig"

    def __post_init__(self) -> None:
        if self.separator is not None and len(self.separator) != 1:
            raise InputError(f"the separator must be one character, 'tab' or 'space', not {self.separator!r}")
        if self.header_row is not None and self.header_row < 0:
            raise InputError("the header row is a line number from 1, or 0 for a file without a header")
        try:
            "".encode(self.encoding)
        except LookupError:
            raise InputError(f"{self.encoding!r} is no encoding: try cp1252, utf-16 or utf-8") from None

    def open(self, path: Path) -> TextIO:
        """Bytes that are not of the encoding become U+FFFD, which is refused in a name, unit or number."""
        return path.open(encoding=self.encoding, errors="replace")


DEFAULTS = ReadOptions()
