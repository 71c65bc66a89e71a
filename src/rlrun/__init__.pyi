from rlrun.analysis.frames import load as load
from rlrun.api import Results as Results
from rlrun.api import TrainingError as TrainingError
from rlrun.api import train as train
from rlrun.base.errors import InputError as InputError
from rlrun.policies.loading import load_policy as load_policy
