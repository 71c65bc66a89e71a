from rlrun.testing import Contract


class TestMunchausen(Contract):
    algo = "munchausen"
