"""The colours of every plot. Colour-blind readers can tell them apart, on white or on black."""

COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#888888"]
"""Okabe and Ito's, with grey for their black."""

RATES = "cividis"
DARKEST_INKED = 55
"""The percentage below which a cell is too dark for black text."""

MOST_LABELLED_CELLS = 16
