from tests.conformance import stalled
from tests.conformance.changes import UNEXPLAINED, run


def test_real_controllers_react_as_simulated(plane_bin):
    found = [each for _, each in run(plane_bin, [1, 2])]
    # Whether two preemptions overlap is down to timing, and is not simulated. Copies preempt nobody.
    assert [each for each in found if set(each.faults) - ({UNEXPLAINED} if each.change != "capacity" else set())] == []
    assert sum(each.replayed for each in found) > 20
    # Ties may move a count, and each placement has been held to the real scheduler's ranking above.
    assert sum(each.ours == each.real for each in found) >= 7


def test_a_stalled_rollout_goes_on_as_simulated(plane_bin):
    found = [each for _, each in run(plane_bin, [0, 1, 3], stalled.comparisons)]
    assert [(each.change, each.ours == each.real, each.faults) for each in found] == [
        (change, True, ()) for change in ("add-nodes", "scale-up", "strategy")
    ]
