"""The reference of settings follows the configs."""

from dataclasses import dataclass, field

import pytest

from scripts.write_settings import PAGE, config_blocks, render


def test_the_page_is_current_and_every_setting_has_a_description():
    assert PAGE.read_text() == render(), "Run `python scripts/write_settings.py`."


def test_a_sections_setting_without_a_description_is_refused():
    @dataclass
    class Stage:
        """A stage.

        Attributes:
            epochs: Passes over the rows.
        """

        epochs: int = 1
        patience: int = 2

    @dataclass
    class Recipe:
        """A recipe.

        Attributes:
            seed: Of training.
        """

        seed: int = 0
        stage: Stage = field(default_factory=Stage)

    with pytest.raises(ValueError, match="patience has no description"):
        list(config_blocks(Recipe))
