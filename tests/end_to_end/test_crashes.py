import random
import time

from tests.deployment.installation import installed
from tests.deployment.outcome import drained
from tests.deployment.workload import simulate
from tests.support.command import hemastream

KILLS = 5


def test_every_input_has_exactly_one_result_after_kills_at_random_moments(tmp_path, model_dir):
    work, moments = simulate(seed=5, cases=30, results=1000), random.Random(0)

    with installed(tmp_path, model_dir) as site:
        for number in range(KILLS):
            site.drop_files(work.part(number, of=KILLS))
            time.sleep(moments.uniform(0.2, 1.2))
            site.processes["run"].kill()
            site.wait_until_ready()
        outcome = drained(site, work)

    assert len(outcome.reports) == 30


def test_a_second_run_on_the_same_data_is_refused(tmp_path, model_dir, data_dir):
    with installed(tmp_path, model_dir, data_dir=data_dir):
        assert "already running" in hemastream("run", check=False).stderr
