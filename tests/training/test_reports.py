import dataclasses
import warnings

import numpy as np
from tensorboard.backend.event_processing import plugin_event_accumulator
from tensorboard.plugins.hparams import metadata

from keml_tf.training import reports
from tests import samples


def read_trial_name(run):
    events = plugin_event_accumulator.EventAccumulator(str(run.tensorboard / "evaluate")).Reload()
    content = events.SummaryMetadata(metadata.SESSION_START_INFO_TAG).plugin_data.content
    return metadata.parse_session_start_info_plugin_data(content).group_name


def test_runs_with_equal_settings_are_separate_trials_in_any_script(keml, tmp_path):
    evaluation = keml.evaluate(samples.build_toy_pairs()[:12])
    predictions = evaluation.predictions.replace({"hypernym": "上位词"})
    evaluations = {"test": dataclasses.replace(evaluation, predictions=predictions)}
    for name in "first", "second":
        run = dataclasses.replace(keml.run, directory=tmp_path / name)
        with warnings.catch_warnings(action="error", category=UserWarning):
            reports.write_final_report(run, evaluations, np.zeros((12, 2)))
        assert read_trial_name(run) == str(tmp_path / name)
