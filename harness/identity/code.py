"""The identity of a Python file: its text without comments and blank lines."""

import io
import tokenize
from contextlib import suppress
from importlib.util import decode_source

import xxhash


def code_digest(source: bytes) -> str:
    """Return a hash of Python code that no comment, blank line or line ending changes."""
    with suppress(SyntaxError, ValueError, tokenize.TokenError):  # Then every byte counts.
        source = without_comments(decode_source(source)).encode()
    return xxhash.xxh3_128_hexdigest(source)


def without_comments(text: str) -> str:
    """Return code without its comments, its blank lines and the spaces at the ends of lines.

    The tokenizer only says where to cut. The tokens themselves, like the syntax tree, differ
    between Python versions.
    """
    if not text.endswith("\n"):
        text += "\n"
    lines = text.split("\n")[:-1]
    blank, open_strings = set(), 0
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        name, row = tokenize.tok_name[token.type], token.start[0] - 1
        if name.endswith("STRING_START"):  # Python 3.12 looks inside f-strings, and 3.11 doesn't.
            open_strings += 1
        elif name.endswith("STRING_END"):
            open_strings -= 1
        elif open_strings:
            continue
        elif name == "COMMENT":
            lines[row] = lines[row].removesuffix(token.string)
        elif name in ("NL", "NEWLINE"):
            lines[row] = lines[row].rstrip()
            if not lines[row]:
                blank.add(row)
    return "\n".join(line for row, line in enumerate(lines) if row not in blank)
