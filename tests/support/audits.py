"""Audits in this process, so that they see what a test has patched."""

from unittest.mock import patch

from phantom_gym.audit import checks
from phantom_gym.audit.audit import ScenarioAudit, play_round
from phantom_gym.core.registry import find_scenario


def check_of(audit, entry, figure):
    return next((c for c in audit.checks.values() if c.limit[:2] == (entry, figure)), None)


@patch.object(checks, "FEWEST_FOR_A_HOLE", 16)
def settled(scenario, is_wanted, n=4, **options):
    """After the first boards, only the limits that `is_wanted` accepts play on.

    A planted hole is plain, so 16 boards may show it. test_audit.py tests the rule against luck.
    """
    audit = ScenarioAudit(find_scenario(scenario), options, n, 0)
    while rounds := audit.next_rounds():
        audit.add(map(play_round, rounds))
        audit.checks = {limit: found for limit, found in audit.checks.items() if is_wanted(limit)}
    return audit


def holes(audit):
    """Each hole's policy, figure and rival."""
    limits = (found.limit for found in audit.with_status("hole"))
    return {(limit.entry.policy, limit.figure, limit.rival.policy) for limit in limits}
