import test_legacy


class ManyKillsTest(test_legacy.AppTest):
    ROUNDS = 25
