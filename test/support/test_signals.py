"""Real signals, raised in this process."""

import signal
import sys
from contextlib import ExitStack, suppress

import pytest

from carla_nn_car_following.support.interrupts import (
    STOP_SIGNALS,
    handling_signals,
    interrupt_pending,
    interrupts_deferred,
    stopping_on_signals,
)
from carla_nn_car_following.support.user_code import running


@pytest.fixture(autouse=True)
def usual_handlers():
    before = (
        signal.signal(signal.SIGINT, signal.default_int_handler),
        signal.signal(signal.SIGTERM, signal.SIG_DFL),
    )
    yield
    for number, handler in zip(STOP_SIGNALS, before, strict=True):
        signal.signal(number, handler)


@pytest.mark.parametrize("number", STOP_SIGNALS)
@pytest.mark.parametrize("block", [handling_signals, stopping_on_signals])
def test_a_second_signal_does_not_cut_the_clean_up_short(block, number):
    done = []
    with pytest.raises(KeyboardInterrupt), block():
        try:
            signal.raise_signal(number)
        finally:
            signal.raise_signal(number)
            done.append("clean-up")
    assert done


def test_a_deferred_signal_takes_effect_where_interrupts_are_allowed_again():
    done = []
    with pytest.raises(KeyboardInterrupt), interrupts_deferred():
        with interrupts_deferred():
            signal.raise_signal(signal.SIGTERM)
        done.append(interrupt_pending())
        with interrupts_deferred(False):
            done.append("too far")
    assert done == [True] and not interrupt_pending()


def test_a_programs_own_handler_is_called_and_put_back_in_any_order():
    heard, first, second = [], ExitStack(), ExitStack()
    signal.signal(signal.SIGTERM, own := lambda number, _: heard.append(number))
    first.enter_context(handling_signals())
    second.enter_context(handling_signals())
    first.close()
    with interrupts_deferred():
        signal.raise_signal(signal.SIGTERM)
        assert not heard
    second.close()
    assert heard == [signal.SIGTERM] and signal.getsignal(signal.SIGTERM) is own


def test_a_caught_interrupt_comes_back_in_our_own_program():
    with pytest.raises(KeyboardInterrupt), stopping_on_signals():
        with suppress(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
        for _ in range(1000):
            pass


def test_users_code_cannot_keep_an_interrupt_from_any_job_of_a_notebook():
    kept = []
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt) as caught, running("failed", None):
            with suppress(KeyboardInterrupt):
                signal.raise_signal(signal.SIGINT)
            signal.signal(signal.SIGINT, signal.SIG_IGN)
        kept.append(caught.value)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


DEAF = """
import signal
from carla_nn_car_following.support.user_code import running
with running("failed", None):
    for _ in range(2):
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            print("caught", flush=True)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it reads a POSIX exit status")
def test_a_second_signal_ends_users_code_that_catches_the_first(launch):
    process = launch("-c", DEAF)
    assert process.communicate(timeout=60) == ("caught\n", "") and process.returncode == -signal.SIGINT
