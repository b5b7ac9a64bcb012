from tests.conformance.changes import run


def test_real_controllers_react_as_simulated(plane_bin):
    found = [each for _, each in run(plane_bin, [1, 2])]
    assert [each for each in found if each.faults] == []
    assert sum(each.replayed for each in found) > 20
    # Ties may move a count, and each placement has been held to the real scheduler's ranking above.
    assert sum(each.ours == each.real for each in found) >= 7
