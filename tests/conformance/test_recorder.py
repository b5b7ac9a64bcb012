from tests.conformance.compare import differences, read_cases
from tests.conformance.record import record


def test_a_fresh_recording_agrees(plane_bin, tmp_path):
    record(plane_bin, [10002, 10003], tmp_path / "cases.jsonl.gz")
    cases = read_cases(tmp_path / "cases.jsonl.gz")
    assert sum(len(case["expected"]) for case in cases) >= 24
    assert [each for case in cases for each in differences(case)] == []
