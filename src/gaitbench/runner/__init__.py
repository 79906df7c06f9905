"""Running submissions: from a request, through a plan, to stored results."""
