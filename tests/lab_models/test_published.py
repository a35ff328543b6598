import pickle
import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import numpy as np
import pandas as pd
import pytest

from hemastream.errors import InputError
from hemastream.labs import published
from hemastream.labs.classifiers.subtypes import SUBTYPES
from hemastream.labs.published import pickled_array
from hemastream.labs.values import COLUMNS
from tests.lab_models.patients import APL


@pytest.fixture(scope="module")
def patients(outside_data):
    """As published, errors included, since that is what the authors' outputs are for."""
    table = pd.read_csv(outside_data / "aipal" / "patients.csv")
    return table.reindex(columns=COLUMNS).to_numpy(float)


@pytest.fixture(scope="module")
def outputs(outside_data):
    return pd.read_csv(outside_data / "aipal" / "published-outputs.csv")


@pytest.fixture
def repository(outside_data, tmp_path):
    folder = tmp_path / "repository"
    for name in published.SHA256:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(outside_data / "aipal" / "upstream" / name, folder / name)
    return folder


@pytest.fixture
def url(repository, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=repository)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize(("part", "prefix"), [("adult", "p"), ("paediatric", "ped")])
def test_probabilities_are_the_authors(published_model, patients, outputs, part, prefix):
    ours = getattr(published_model.parts, part).probabilities(patients)
    theirs = outputs[[f"{prefix}_{name}" for name in SUBTYPES]]
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-5)


@pytest.mark.parametrize("name", SUBTYPES)
def test_the_gates_scores_and_verdicts_are_the_authors(published_model, patients, outputs, name):
    gate, called = published_model.parts.gate, np.full(len(patients), SUBTYPES.index(name))
    theirs = outputs[[f"iso_{name}", f"lof_{name}"]]
    np.testing.assert_allclose(gate.scores(patients, called), theirs, rtol=0, atol=1e-5)
    np.testing.assert_array_equal(
        gate.outliers(patients, np.eye(3)[called]), outputs[f"out_{name}"]
    )


def test_a_child_alerts_by_the_adult_model_with_the_paediatric_opinion_beside_it(published_model):
    child = published_model.assess(APL | {"age": 6})
    assert child.action == "apl_alert"
    assert child.paediatric["APL"] < 0.5 < child.probabilities["APL"]
    assert published_model.assess(APL).paediatric is None


def test_a_download_gives_the_same_model_as_a_folder(published_model, url, tmp_path):
    assert published.install(tmp_path / "out", url=url).hash == published_model.hash


def test_the_repository_may_lie_within_the_folder_given(published_model, repository, tmp_path):
    assert published.install(tmp_path / "out", repository.parent).hash == published_model.hash


def test_the_card_names_the_centres_that_trained_the_screen(published_model):
    assert published_model.centres == ("Clermont", "Lyon", "Mondor", "Nantes")


def test_a_changed_file_installs_nothing(repository, url, tmp_path):
    with (repository / "aipal_validation/outlier/scaler.pkl").open("ab") as file:
        file.write(b"\n")
    for source in (repository, None):
        with pytest.raises(InputError, match=r"scaler\.pkl is not the published file"):
            published.install(tmp_path / "out", source, url=url)
    assert not (tmp_path / "out").exists()


def test_a_missing_file_is_named(repository, url, tmp_path):
    (repository / "jupyter/model_v2.json").unlink()
    with pytest.raises(InputError, match=r"has no jupyter/model_v2\.json"):
        published.install(tmp_path / "out", repository, url=url)
    with pytest.raises(InputError, match=r"404.*--from"):
        published.install(tmp_path / "out", url=url)


def test_reading_a_pickle_runs_none_of_it(capsys):
    class Talkative:
        def __reduce__(self):
            return print, ("it ran",)

    content = pickle.dumps([Talkative(), {"mean_": np.array([1.0, 2.0])}], protocol=4)
    assert pickled_array(content, "mean_").tolist() == [1, 2]
    assert capsys.readouterr().out == ""
