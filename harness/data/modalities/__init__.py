"""The inputs of a walk: silhouettes, unaligned masks, colour and poses."""
