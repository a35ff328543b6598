import json

import pytest
from jsonschema import Draft7Validator

from hemastream_schemas.codec import encode
from hemastream_schemas.topics import TOPICS
from hemastream_services.app.specification import documents, write
from tests.console import messages
from tests.deployment.shipped import ROOT


def generated_files(folder):
    paths = [*folder.glob("*.json"), *folder.glob("json/*")]
    return {path.relative_to(folder).as_posix(): path.read_text() for path in paths}


def test_the_committed_documents_are_up_to_date(tmp_path):
    write(tmp_path)
    committed, fresh = generated_files(ROOT / "schemas"), generated_files(tmp_path)
    stale = [path for path in committed | fresh if committed.get(path) != fresh.get(path)]
    assert not stale, "run `python -m hemastream_services.app.specification`"


@pytest.mark.parametrize(
    "make",
    [messages.score, messages.alert, messages.report, lambda: messages.letter(messages.score())],
)
def test_a_message_fits_its_schema_and_another_version_or_kind_does_not(make):
    sent = json.loads(encode(make()).partition(b"\n")[0])
    schema = Draft7Validator(json.loads(documents()[f"json/{sent['kind']}.schema.json"]))
    schema.check_schema(schema.schema)
    schema.validate(sent | {"added_later": 1})
    assert not schema.is_valid(sent | {"schema_version": 2})
    assert not schema.is_valid({name: sent[name] for name in sent.keys() - {"kind"}})


def test_every_topic_has_a_sender_a_receiver_and_its_schemas():
    files = documents()
    api = json.loads(files["asyncapi.json"])
    uses = {(each["action"], each["channel"]["$ref"]) for each in api["operations"].values()}
    assert uses == {(a, f"#/channels/{name}") for a in ("send", "receive") for name in TOPICS}
    for channel in api["channels"].values():
        assert all(each["payload"]["$ref"] in files for each in channel["messages"].values())
