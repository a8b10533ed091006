import os

import pytest
from hypothesis import settings

# Set before any library is imported, and inherited by subprocesses: tests stay off the network.
os.environ.update(
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    GRADIO_ANALYTICS_ENABLED="False",
    HF_HUB_DISABLE_TELEMETRY="1",
    FASTMCP_CHECK_FOR_UPDATES="off",
    DO_NOT_TRACK="1",
    HF_DATASETS_OFFLINE="1",
    WANDB_MODE="disabled",
    PRIME_DISABLE_VERSION_CHECK="1",
)

pytest.register_assert_rewrite("tests.support")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
