"""The metrics: pure functions from arrays to scores.

CMC and mAP are in `identification/cmc_map.py`. `gaitbench.metrics` is the public face of this
package, and `plugins/` is how a metric is added.
"""
