import pytest

from hemastream.errors import InputError
from hemastream_services.app.settings import load_settings
from hemastream_services.demo.sandbox import demo_settings
from tests.support.command import hemastream


@pytest.fixture
def settings_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "hemastream.toml"


def test_variables_win_over_the_file_and_alerts_link_to_the_console(settings_file, monkeypatch):
    settings_file.write_text("[console]\nport = 1111\nsession_hours = 2\n")
    monkeypatch.setenv("HEMASTREAM_CONSOLE_PORT", "2222")
    settings = load_settings()

    assert (settings.console.port, settings.console.session_hours) == (2222, 2)
    assert settings.alerts.console_url == "http://127.0.0.1:2222"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[alerts]\nwebhok_url = 'x'", "alerts.webhok_url"),
        ("[alert]\nwebhook_url = 'x'", "alert"),
        ("[console\n", "not valid TOML"),
        ("[retention]\nevents_days = 1", "at least qc.join_days"),
        ("database_url = 'localhost/db'", "database_url"),
    ],
)
def test_a_mistake_is_refused_by_name(settings_file, text, cause):
    settings_file.write_text(text)
    with pytest.raises(InputError, match=cause):
        load_settings()


@pytest.mark.parametrize("command", ["score", "import", "evaluate", "train --out model"])
def test_a_mistyped_site_is_refused_by_every_lab_command(settings_file, command):
    done = hemastream("labs", *command.split(), "patients.csv", "--site", "nroth", check=False)
    assert "no site called 'nroth'" in done.stderr


def test_the_demo_keeps_away_from_real_data_and_pagers(settings_file, data_dir):
    settings_file.write_text("[alerts]\napprise_urls = ['json://127.0.0.1']")
    data_dir.mkdir()
    (data_dir / "hemastream.db").touch()

    with demo_settings(load_settings()) as settings:
        assert settings.data_dir != data_dir
        assert not settings.alerts.apprise_urls
