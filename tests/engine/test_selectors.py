import pytest
from hypothesis import given
from hypothesis import strategies as st

from scheduling.index.labels import LabelIndex
from scheduling.objects.meta import ObjectMeta
from scheduling.objects.node import Node
from scheduling.objects.selectors import LabelSelector, Requirement, matches, parse_selector

KEYS, VALUES = st.sampled_from("abc"), st.sampled_from(["", "1", "7", "x", "-3", "1_0"])
OPERATORS = st.sampled_from(["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"])
REQUIREMENTS = st.builds(Requirement, KEYS, OPERATORS, st.lists(VALUES, max_size=2).map(tuple))


@given(st.lists(st.dictionaries(KEYS, VALUES), max_size=8), st.lists(REQUIREMENTS, max_size=3))
def test_the_index_selects_what_the_rule_does(objects, requirements):
    selector = LabelSelector(match_expressions=tuple(requirements))
    index = LabelIndex([Node(metadata=ObjectMeta(labels=labels)) for labels in objects])
    assert index.select(requirements).tolist() == [matches(selector, labels) for labels in objects]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", True), ("a=1", True), ("a == 1, b", True), ("a!=1", False), ("c!=1", True), ("!c", True), ("!a", False),
        ("a in (1, 2),b notin (y)", True), ("a notin (1)", False), ("a>0", True), ("b>0", False), ("a=", False),
    ],
)  # fmt: skip
def test_kubectl_selectors(text, expected):
    assert matches(parse_selector(text), {"a": "1", "b": "x"}) is expected


@pytest.mark.parametrize("text", ["a=(", "a in 1", "=b", "a b", "a>x", ",", "a=b=c"])
def test_bad_selectors(text):
    with pytest.raises(ValueError, match=r"make sense|integer"):
        parse_selector(text)
