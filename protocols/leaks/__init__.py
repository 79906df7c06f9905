"""Finding what training and testing share: walks, people and frames."""
