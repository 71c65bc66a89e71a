"""An unstable MuJoCo simulation silently resets itself. Only its warning counters show it."""

from rlrun.base.experience import Array
from rlrun.envs.stack import Failure

UNSTABLE = Failure("diverged", "the MuJoCo simulation went unstable")


def unstable_counters(counters: Array) -> Array:
    """A live view of the counters of bad positions, velocities and accelerations."""
    import mujoco

    first, last = mujoco.mjtWarning.mjWARN_BADQPOS, mujoco.mjtWarning.mjWARN_BADQACC
    return counters[..., int(first) : int(last) + 1]
