"""The kinds of protocol that score single walks.

identification.py, classification.py and robustness.py are the built-in ones. Plug-ins subclass
`ProbeKind` or `WalkKind`.
"""
