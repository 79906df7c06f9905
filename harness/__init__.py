"""The engine. It knows no data set, protocol or model by name."""
