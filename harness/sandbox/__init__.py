"""Running an untrusted submission in bubblewrap.

`pool.SandboxPool` is the entry point. Calls go in as pickles. All that comes out is read as plain
data by `wire`, and is checked by `replies` before the engine sees it.
"""
