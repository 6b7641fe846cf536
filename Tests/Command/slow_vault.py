"""Many more processes at one vault."""

import test_fields
import test_mixed_work
import test_vault
import test_vault_life


class LargeCrowdTest(test_vault.CrowdTest):
    ROUNDS = 100


class ManyKillsTest(test_vault_life.KillTest):
    ROUNDS = 200


class ManyFieldKillsTest(test_fields.KillTest):
    ROUNDS = 120


class TenThousandFaultsTest(test_mixed_work.MixedWorkTest):
    ROUNDS = 10_000
