"""Running submissions, from the plan to the stored results, and watching the runs."""
