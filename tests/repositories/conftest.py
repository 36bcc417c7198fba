import pytest


@pytest.fixture
def diagnose(world):
    """What `doctor` finds under one name, as (state, text) pairs."""
    return lambda name: [(found.state, found.text) for found in world.line.doctor() if found.name == name]
