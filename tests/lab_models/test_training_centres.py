from dataclasses import replace

import pytest

from hemastream.errors import InputError
from hemastream.labs.model import TRAINING_FILE, LabModel

BUNDLED = LabModel.bundled()


def test_the_centres_survive_an_edited_card(tmp_path):
    replace(BUNDLED, card="- Centres: Elsewhere.").save(tmp_path)
    assert LabModel.load(tmp_path).centres == ("Clermont", "Lyon", "Mondor", "Nantes")


def test_a_model_with_its_centres_only_in_its_card_keeps_them_and_its_hash(tmp_path):
    BUNDLED.save(tmp_path / "old")
    (tmp_path / "old" / TRAINING_FILE).unlink()
    replace(LabModel.load(tmp_path / "old"), card="").save(tmp_path / "new")
    upgraded = LabModel.load(tmp_path / "new")
    assert (upgraded.centres, upgraded.file_hash) == (BUNDLED.centres, BUNDLED.file_hash)


def test_a_damaged_list_of_centres_is_named(tmp_path):
    BUNDLED.save(tmp_path)
    (tmp_path / TRAINING_FILE).write_text("{")
    with pytest.raises(InputError, match="json is damaged"):
        LabModel.load(tmp_path)
