"""The groups of cases that `python -m benchmarks` times. Each can run alone."""

from . import adding, board, everyday, inputs, scenes, scoring, trained

GROUPS = {
    "commands": everyday.commands,
    "sharing": everyday.sharing,
    "trained": trained.trained,
    "calls": everyday.calls,
    "protocols": everyday.protocols,
    "adding": adding.formats,
    "walks": adding.shapes,
    "inputs": inputs.each_input,
    "scoring": scoring.embeddings,
    "scenes": scenes.scenes,
    "leaderboard": board.leaderboard,
}
