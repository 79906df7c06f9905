"""The entrant's side of an intake: choosing files, sending them, and following the entry."""
