import pytest

CUT_IN = "--mode eval --controller nn-mpc --scenario cutin --lane camera --radar production --jobs 1 --json"


def test_a_run_replays_alone_as_it_ran_in_a_batch(cli):
    in_batch = cli(*CUT_IN.split(), "--duration", 4, "--seed", 900, "--seeds", 19).runs[17]
    (alone,) = cli(*CUT_IN.split(), "--duration", 4, "--seed", 917).runs
    assert alone["max_decel"] > 1
    for key, value in alone.items():
        assert in_batch[key] == (pytest.approx(value, rel=1e-9) if isinstance(value, float) else value), key
