import gc
import os

import pytest

gc.set_threshold(100_000)  # as in the command
for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[name] = "1"  # as in a worker
os.environ |= {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}


@pytest.fixture(autouse=True)
def _quiet_nans():
    """As in the training loop: masked-out branches and diverged seeds compute NaNs."""
    import numpy as np  # only after the thread counts are set

    with np.errstate(all="ignore"):
        yield
