"""What every command does with its options."""

import pytest


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("analyze log.csv --setpoint -18,5", "'--setpoint': it should be a number such as 2.5, not '-18,5'."),
        ("ack node 1 x 3", "'alerts': it should be a whole number, not 'x'."),
        ("simulate --count 0", "'--count': it should be greater than or equal to 1, not '0'."),
        ("model run m --runtime pypy", "'--runtime': 'pypy' is not one of 'micropython', 'cpython'."),
    ],
)
def test_a_bad_value_is_named_with_what_would_do(coldtwin, arguments, message):
    assert message in coldtwin(*arguments.split(), expect=2).stderr


def test_choices_may_be_in_any_letter_case(coldtwin):
    ride = coldtwin("simulate", "Motion", "--scene", "RAIL", "--length", "30s", "--json").records[0]
    assert (ride["source"], ride["scene"]) == ("motion.csv", "rail")


@pytest.mark.parametrize("command", ["analyze", "replay", "set", "virtual"])
def test_usage_marks_a_repeatable_argument_once(coldtwin, command):
    assert coldtwin(command, "--help").stdout.splitlines()[0].count("...") == 1
