"""Escaping any text for LaTeX, so that it compiles with no package for fonts or encodings."""

import unicodedata
from itertools import groupby

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
_MATHS = {
    "\N{PLUS-MINUS SIGN}": "pm",
    "\N{MULTIPLICATION SIGN}": "times",
    "\N{MIDDLE DOT}": "cdot",
    "\N{RIGHTWARDS ARROW}": "rightarrow",
    "\N{UPWARDS ARROW}": "uparrow",
    "\N{DOWNWARDS ARROW}": "downarrow",
    "\N{LESS-THAN OR EQUAL TO}": "leq",
    "\N{GREATER-THAN OR EQUAL TO}": "geq",
    "\N{MICRO SIGN}": "mu",
}


def _greek(name: str) -> str:
    case = "CAPITAL" if name[0].isupper() else "SMALL"
    return unicodedata.lookup(f"GREEK {case} LETTER {name.upper().replace('LAMBDA', 'LAMDA')}")


_COMMANDS = {
    **{character: f"\\{character}" for character in "&%#_{}"},
    # As text, these two need a font that many systems have only as a bitmap.
    **{"$": r"\ensuremath{\$}", "°": r"\ensuremath{^\circ}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"},
    **{"[": "{[}", "]": "{]}", "*": "{*}"},  # After \\ these would be read as its arguments.
    **{'"': r"\texttt{\char34}", "`": r"\texttt{\char18}"},  # These would become curly quotes.
    **{character: rf"\ensuremath{{\{name}}}" for character, name in _MATHS.items()},
    **{_greek(name): rf"\ensuremath{{\{name}}}" for name in _GREEK.split()},
}
_BUILT_IN = "ßæÆøØłŁœŒ…\u2013\u2014\u2018\u2019\u201c\u201d"
_ACCENTS = "\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327"


def escaped(text: str) -> str:
    """Return LaTeX that prints a text as it is, on one line.

    pdfLaTeX has no glyph for scripts such as Chinese, so it prints their code points. XeLaTeX and
    LuaLaTeX get the characters themselves.
    """
    line = " ".join(unicodedata.normalize("NFC", text).split())
    pieces = []
    for known, run in groupby(filter(str.isprintable, line), _is_known):
        characters = list(run)
        if known:
            pieces += [_COMMANDS.get(character, character) for character in characters]
        else:
            codes = " ".join(f"U+{ord(character):04X}" for character in characters)
            pieces.append(rf"\ifdefined\Umathcode {''.join(characters)}\else({codes})\fi{{}}")
    return "".join(pieces).replace("--", "-{}-").replace("--", "-{}-")  # Or they become a dash.


def _is_known(character: str) -> bool:
    if character.isascii() or character in _COMMANDS or character in _BUILT_IN:
        return True
    parts = unicodedata.normalize("NFD", character)
    is_accented = len(parts) == 2 and parts[0].isascii() and parts[1] in _ACCENTS
    return is_accented and ord(character) < 0x180
