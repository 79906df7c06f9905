"""Ranking a gallery for each probe: rank-k, CMC and mAP."""
