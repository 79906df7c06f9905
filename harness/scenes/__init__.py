"""Scenes: images and clips that may show several people, and who is where in them."""
