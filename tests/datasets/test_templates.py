"""Runs with_templates.py in the environment that has TRL."""

from pathlib import Path

import pytest

from tests.adapters.trl.test_training import run_with_trl


@pytest.mark.integration
def test_rows_render_in_every_template_that_trl_ships(tmp_path):
    flags = ["-q", "-o", "addopts=", "-p", "no:cacheprovider", "--basetemp", tmp_path / "inner"]
    run_with_trl("-m", "pytest", *flags, Path(__file__).with_name("with_templates.py"))
