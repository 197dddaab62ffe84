"""The parts of the page, and their HTML. All text is escaped here."""

import base64
import html
import io
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from factorindex._base.extras import needs_extra

with needs_extra("plot"):
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Section:
    """Plain text, figures, and a table of at most a few hundred rows."""

    title: str
    text: str
    figures: tuple[Figure, ...] = ()
    table: pd.DataFrame | None = None


def figure(draw: Callable[..., object], *arguments: object, caption: str = "") -> Figure:
    """One of the package's plots, at the page's size."""
    made = Figure((5.6, 3.6), dpi=130)
    made.set_label(caption)
    made.subplots_adjust(0.15, 0.15, 0.96, 0.91)
    draw(*arguments, ax=made.subplots())
    return made


def section_html(section: Section) -> str:
    parts = [f'<h2>{text(section.title)}</h2><p class="note">{text(section.text)}</p>']
    if section.figures:
        parts.append(f'<div class="plots">{"".join(map(_image, section.figures))}</div>')
    if section.table is not None:
        headings = "".join(f"<th>{text(str(name))}" for name in section.table)
        rows = "".join(f"<tr>{row}" for row in cells(section.table))
        parts.append(f'<div class="scroll"><table class="small"><tr>{headings}{rows}</table></div>')
    return "\n".join(parts)


def cells(table: pd.DataFrame) -> list[str]:
    """The cells of each row, on one line."""
    columns = [map(text, column.tolist()) for _, column in table.items()]
    return ["<td>" + "<td>".join(row) for row in zip(*columns, strict=True)]


def pairs(items: Iterable[tuple[str, object]]) -> str:
    return "".join(
        f"<div><dt>{text(name)}</dt><dd>{text(value)}</dd></div>" for name, value in items
    )


def text(value: Any) -> str:
    if isinstance(value, str):
        return html.escape(value).replace("\n", "&#10;").replace("\r", "&#13;")
    if isinstance(value, float):
        return f"{value:.3g}" if value == value else ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None or value is pd.NA else f"{value:,}"


def _image(drawn: Figure) -> str:
    png = io.BytesIO()
    drawn.savefig(png, format="png", metadata={"Software": None})
    data, caption = base64.b64encode(png.getvalue()).decode(), text(drawn.get_label())
    return (
        f'<figure><img alt="{caption}" src="data:image/png;base64,{data}">'
        f"<figcaption>{caption}</figcaption></figure>"
    )
