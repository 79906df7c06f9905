"""The parts of a fit that is split among workers. Users import them from `gaitbench.distributed`.

They are kept beside the built-in models, so that their code is part of a model's id.
"""

from gaitbench.submissions.shared.distributed.batch_norm import sync_batch_norm
from gaitbench.submissions.shared.distributed.collectives import average_gradients, gather, share
from gaitbench.submissions.shared.distributed.losses import triplet_loss
from gaitbench.submissions.shared.distributed.sampling import PKSampler

__all__ = ["PKSampler", "average_gradients", "gather", "share", "sync_batch_norm", "triplet_loss"]
