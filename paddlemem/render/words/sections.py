"""Words in a shape that the cell, the report and the terminal can each lay out."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Table:
    name: str
    headings: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    code_columns: tuple[int, ...] = ()


@dataclass(frozen=True)
class Section:
    summary: str
    sentences: tuple[str, ...]
    tables: tuple[Table, ...]
    bar: tuple[tuple[str, float], ...] = ()  # a colour and a percentage for each row of the first table
