"""Many more processes at one vault."""

import test_vault


class LargeCrowdTest(test_vault.CrowdTest):
    ROUNDS = 100
