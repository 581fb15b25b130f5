"""Text that is full of numbers is counted by a shorter route, which must give tiktoken's own answer."""

from hypothesis import example, given, settings
from hypothesis import strategies as st

from recall_tui import tokens

ENCODE = tokens._encoding().encode_ordinary


def test_every_group_of_up_to_three_digits_is_one_token():
    assert {len(ENCODE(f"{number:0{width}}")) for width in (1, 2, 3) for number in range(10**width)} == {1}


@settings(max_examples=300)
@given(st.lists(st.text("0179 \t\r\n/.'saZ\x00\x1f", max_size=12) | st.text(st.characters(max_codepoint=127))))
@example(["a   1", "  "])
@example(["1²345", "٣12"])
def test_numeric_text_is_counted_exactly(parts):
    text = "0 " * 1_100 + "".join(parts)
    assert tokens.count(text) == len(ENCODE(text))
