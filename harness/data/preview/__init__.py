"""Contact sheets, which show at a glance that a data set was read correctly."""
