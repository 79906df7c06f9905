"""Building HTML safely: every string that is not already `Markup` is escaped."""

from collections.abc import Iterable, Mapping, Sequence

from markupsafe import Markup, escape

Content = str | Iterable[str] | None


def join(*pieces: Content) -> Markup:
    flat = ([piece] if isinstance(piece, str) else piece for piece in pieces if piece)
    return Markup("".join(escape(part) for parts in flat for part in parts))


def tag(element: str, *content: Content, **attributes: str | None) -> Markup:
    """Return an element, written as `name.class.class`. In attributes, `_` stands for `-`."""
    name, *classes = element.split(".")
    given = {"class": " ".join(classes).strip() or None, **attributes}
    listed = "".join(
        f' {key.replace("_", "-")}="{escape(text)}"'
        for key, text in given.items()
        if text is not None
    )
    return Markup(
        f"<{name}{listed}>" + ("" if name in ("img", "input") else f"{join(*content)}</{name}>")
    )


def link(text: str, address: str | None) -> Markup:
    return tag("a", text, href=address) if address else escape(text)


def badge(text: str, kind: str = "", hint: str | None = None) -> Markup:
    return tag(f"span.badge.{kind}", text, title=hint)


def aside(*content: Content) -> Markup:
    """Return a paragraph of secondary text."""
    return tag("p.aside", *content)


def notice(title: str, text: str) -> Markup:
    return tag("p.notice", tag("strong", title), " ", text, role="note")


def table(
    header: Sequence[Markup],
    rows: Iterable[Markup],
    kind: str = "",
    footer: Sequence[Markup] = (),
    above: Sequence[Markup] = (),
) -> Markup:
    """Return a table of `th` cells and `tr` rows, which scrolls sideways if it must.

    `footer` and `above` are the cells of a last row, and of an upper row of headings.
    """
    head = tag("thead", tag("tr", above) if above else None, tag("tr", header))
    last = tag("tfoot", tag("tr", footer)) if footer else None
    whole = tag(f"table.{kind}", head, tag("tbody", rows), last)
    return tag("div.scroll", whole, tabindex="0")


def grid(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> Markup:
    """Return a table of numbers, whose first column names the rows."""
    header = [tag("th.name", columns[0]), *(tag("th", column) for column in columns[1:])]
    lines = (tag("tr", tag("td.name", row[0]), (tag("td", c) for c in row[1:])) for row in rows)
    return table(header, lines, "snug")


def facts(pairs: Mapping[str, str]) -> Markup:
    """Return a list of names and values, without the empty values."""
    rows = (tag("div", tag("dt", name), tag("dd", text)) for name, text in pairs.items() if text)
    return tag("dl.facts", rows)
