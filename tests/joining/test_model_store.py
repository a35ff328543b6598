import pytest

from hemastream.errors import InputError, UnavailableError
from hemastream.flow.simulation import simulate_cohort
from hemastream.flow.training import train
from hemastream.labs.model import LabModel
from hemastream.model_store import ModelStore
from tests.support.command import hemastream, hemastream_json


def test_a_model_is_used_only_when_chosen_and_replaces_the_one_for_its_panel(model, tmp_path):
    store, running_service = ModelStore(tmp_path), ModelStore(tmp_path)
    newer = train(simulate_cohort(24, 2, events=500, mix={"normal": 1, "MCL": 1}))
    old, new = store.add(model, "flow", "old"), store.add(newer, "flow", "new")
    assert running_service.flow_models() == []

    store.use(old)
    assert [each.hash for each in running_service.flow_models()] == [model.hash]
    store.use(new)
    assert [each.hash for each in running_service.flow_models()] == [newer.hash]
    assert running_service.flow_model(model.hash).hash == model.hash


def test_a_damaged_model_makes_messages_wait_rather_than_fail(model, tmp_path):
    store = ModelStore(tmp_path)
    store.use(store.add(model, "flow", "small"))
    (tmp_path / model.hash / "model.json").write_text("{")

    with pytest.raises(UnavailableError, match="cannot be loaded"):
        ModelStore(tmp_path).flow_models()
    with pytest.raises(InputError, match="holds no model"):
        store.install(tmp_path, "nothing")


def test_the_commands_switch_the_lab_model_and_back(tmp_path):
    parts = LabModel.bundled().parts.model_copy(update={"quantiles": {}})
    LabModel.of(parts, "A card.").save(tmp_path / "local")

    def in_use():
        return [each["name"] for each in hemastream_json("models", "list") if each["in_use"]]

    hemastream("models", "install", tmp_path / "local")
    assert in_use() == ["bundled"]
    hemastream("models", "use", "local")
    assert in_use() == ["local"]
    hemastream("models", "use", "bundled")
    assert in_use() == ["bundled"]


@pytest.mark.parametrize("chosen_by_an_older_release", [False, True])
def test_the_bundled_model_does_not_take_over_from_a_folder_that_is_missing_at_start(
    tmp_path, chosen_by_an_older_release
):
    folder = tmp_path / "models"
    store = ModelStore(folder)
    assert store.lab_model().hash == LabModel.bundled().hash
    store.use(store.add(LabModel.bundled(), "labs", "local"))
    if chosen_by_an_older_release:
        (tmp_path / "models.in-use").unlink()
        ModelStore(folder).lab_model()
    folder.rename(tmp_path / "unmounted")

    restarted = ModelStore(folder)
    with pytest.raises(UnavailableError, match="share mounted"):
        restarted.lab_model()
    (tmp_path / "unmounted").rename(folder)
    assert restarted.lab_model()

    restarted.use_bundled()
    folder.rename(tmp_path / "unmounted")
    assert ModelStore(folder).installed() == ()
