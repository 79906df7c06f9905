"""From videos to walks: a segmenter finds the people, and their tracks are split into passes."""
