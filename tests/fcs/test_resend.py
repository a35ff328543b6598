from sqlalchemy import select
from typer.testing import CliRunner

from hemastream.runtime.storage.tables import log
from hemastream_schemas.base import case_key
from hemastream_services.cli.flow_files import app
from hemastream_services.common.resources import Resources
from tests.fcs.files import dataset


def test_a_moved_file_is_sent_under_its_new_case_and_a_cut_one_is_not(tmp_path):
    folder = tmp_path / "inbox" / "flow" / "site1" / "P204"
    folder.mkdir(parents=True)
    cut, sound = folder / "tube1.fcs", folder / "tube2.fcs"
    cut.write_bytes(dataset()[:-100])
    sound.write_bytes(dataset())
    runner = CliRunner(env={"HEMASTREAM_DATA_DIR": str(tmp_path)})

    result = runner.invoke(app, ["resend", str(cut), str(sound)])

    assert result.exit_code == 1
    assert "cut short" in result.output
    assert "tube2.fcs: sent as case site1-P204" in result.output
    with Resources.open("cytometer-export", tmp_path).database.read() as connection:
        sent = connection.execute(select(log.c.topic, log.c.key)).all()
    assert sent == [("flow.tubes", case_key("site1-P204"))] * 2
    assert "Case: site1-P204" in runner.invoke(app, ["inspect", str(sound)]).output
