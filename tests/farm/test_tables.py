"""Tables line up on a terminal, in any script and locale."""

import unicodedata

PRACTICE = {"url": "practice://", "algorithm": "cuckatoo15"}


def width(text):
    return sum(0 if unicodedata.combining(each) else 1 + (unicodedata.east_asian_width(each) == "W")
               for each in text)


def test_columns_line_up_after_wide_and_combining_characters(farm, mock_agents):
    controller = farm.controller(PRACTICE)
    for name in "plain", "\u77ff\u673a\u4e00\u53f7", "cafe\u0301":
        mock_agents(controller, name)
    heading, *rows = controller.ctl("rig", "list", env={"LC_ALL": "C"}).splitlines()
    assert [width(row[:row.index("connected")]) for row in rows] == [heading.index("STATE")] * 3
    assert not any(row.endswith(" ") for row in rows)
