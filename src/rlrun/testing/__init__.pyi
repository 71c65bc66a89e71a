from rlrun.testing.contract import Contract as Contract
