"""The commands. Each module here matches the module of the same name in `gaitbench.api`."""
