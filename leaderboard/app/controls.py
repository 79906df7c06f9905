"""Controls whose values are kept in the page's URL, so that every view has a link.

Streamlit shows a box's options as plain text, but its label as Markdown: labels are our own text.
"""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar
from urllib.parse import urlencode

import streamlit as st

from ...harness.errors import GaitbenchError
from ..privacy import has_page

PAGE = "page"
NARROW = 164  # Two fit side by side on a phone.

Option = TypeVar("Option", bound=str)


class StaleLinkError(GaitbenchError):
    """A URL names a board, an entry or a metric that isn't here."""

    def __init__(
        self, problem: str, advice: str = "It may have been withdrawn, or scored elsewhere."
    ) -> None:
        super().__init__(problem)
        self.advice = advice


def links(page: str, **chosen: str | list[str]) -> str | None:
    """Return the URL of a page with some choices, or None if visitors may not see that page."""
    if not has_page(page):
        return None
    if page == "boards" and "by" in chosen:
        # Ranking by another column keeps the filters.
        chosen = {key: text for key, text in st.query_params.items() if key != PAGE} | chosen
    path = "./" if page == "boards" else page
    return f"{path}?{urlencode(chosen, doseq=True)}" if chosen else path


def _bound(key: str, value: Any, resets: Sequence[str]) -> dict[str, Any]:
    """Give a widget its value, and return the arguments that write its changes to the URL."""
    state = f"control-{key}"
    if st.session_state.get(state) != value:  # Setting it again would wipe what is being typed.
        st.session_state[state] = value

    def changed() -> None:
        current_query = {name: st.query_params.get_all(name) for name in st.query_params}
        kept: dict[str, Any] = {
            n: v for n, v in current_query.items() if n not in (key, PAGE, *resets)
        }
        if st.session_state[state]:
            kept[key] = st.session_state[state]
        st.query_params.from_dict(kept)

    return {"key": state, "on_change": changed}


def choose(
    label: str,
    key: str,
    options: Mapping[str, str],
    *,
    default: str | None = None,
    resets: Sequence[str] = (),
) -> str:
    """Show a box for what a page is about. Even its default is written into the URL."""
    value = st.query_params.get(key) or (default if default in options else next(iter(options)))
    assert value is not None
    if value not in options:
        raise StaleLinkError(f"This link's {label.lower()}, {value}, is not here.")
    if st.query_params.get(key) != value:
        st.query_params[key] = value
    _box(label, key, options, value, resets, None)
    return value


def choose_option(
    label: str, key: str, options: Mapping[str, str], *, width: int | None = NARROW
) -> str:
    """Show a box for a filter or an option. The first is the default, and is not in the URL."""
    value = st.query_params.get(key, next(iter(options)))
    _box(label, key, {**options, value: options.get(value, value)}, value, (), width)
    return value


def _box(
    label: str,
    key: str,
    options: Mapping[str, str],
    value: str,
    resets: Sequence[str],
    width: int | None,
) -> None:
    bound = _bound(key, value, resets)
    st.selectbox(label, options, format_func=options.__getitem__, width=width or "stretch", **bound)


def choose_known(label: str, key: str, options: Mapping[Option, str]) -> Option:
    """Show a box as `choose_option` does, and refuse a link that has any other value."""
    known: dict[str, Option] = {option: option for option in options}
    if (value := st.query_params.get(key, next(iter(known)))) not in known:
        raise StaleLinkError(f"This link's {key}, {value}, is not here.", "Pick another.")
    return known[choose_option(label, key, {name: options[known[name]] for name in known})]


def choose_several(
    label: str,
    key: str,
    options: Mapping[str, str],
    default: Sequence[str] = (),
    most: int | None = None,
) -> list[str]:
    """Show a box for several options, in order. With no default, none stands for all."""
    values = list(dict.fromkeys(st.query_params.get_all(key)))[:most]
    if absent := [value for value in values if value not in options]:
        raise StaleLinkError(f"One of this link's {key}, {absent[0]}, is not here.")
    if default and not values and st.session_state.get(f"control-{key}") != []:
        values = list(default)
        st.query_params.from_dict({**st.query_params.to_dict(), key: values})
    st.multiselect(
        label,
        options,
        format_func=options.__getitem__,
        max_selections=most,
        wrap=True,
        placeholder=None if default else "All",
        **_bound(key, values, ()),
    )
    return values


def search(hint: str) -> str:
    value = st.query_params.get("search", "")
    st.text_input(
        "Search", placeholder=hint, type="search", live=True, **_bound("search", value, ())
    )
    return value


def page_slice(total: int, size: int) -> slice:
    """Return the slice of the items on the page that the URL names."""
    asked = st.query_params.get(PAGE, "1")
    page = int(asked) if asked.isdecimal() and len(asked) < 9 else 1
    page = max(min(page, -(-total // size)), 1)
    return slice((page - 1) * size, page * size)


def pagination(total: int, size: int) -> None:
    if total > size:
        current = page_slice(total, size).stop // size
        st.pagination(-(-total // size), **_bound(PAGE, current, ()))
