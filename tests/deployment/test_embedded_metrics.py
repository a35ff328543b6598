from tests.deployment.installation import installed
from tests.deployment.watching import check_dashboards
from tests.deployment.workload import simulate


def test_the_same_dashboards_and_rules_work_for_hemastream_run(small_model, tmp_path):
    with installed(tmp_path, small_model) as site:
        check_dashboards(site, simulate(6, cases=3, results=40))
