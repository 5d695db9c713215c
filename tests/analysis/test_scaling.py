import json

import pytest

from hogwild_w2v.analysis import scaling


def test_interrupted_experiment_saves_finished_runs(tmp_path, monkeypatch):
    monkeypatch.setattr(scaling, "describe_machine", lambda: {"cores": 1})
    experiment = scaling.ScalingExperiment({"corpus": "demo", "dim": 8, "epochs": 1}, [1, 2], ["numba"], 3, tmp_path)

    def interrupt_after_two_runs(progress):
        if len(experiment.runs) == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        experiment.run_trials(interrupt_after_two_runs)
    results = json.loads((tmp_path / "scaling.json").read_text())
    assert not results["finished"] and [row["above_cores"] for row in results["summary"]] == [False, True]
