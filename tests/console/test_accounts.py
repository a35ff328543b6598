from hemastream_services.console.store.access import throttle
from tests.console.harness import PASSWORD, run

NEW_PASSWORD = "another long password"


def test_a_new_password_ends_that_users_tokens_and_says_so(site):
    theirs, anothers = site.client("reviewer"), site.client("reader")
    said = run("users", "password", "reviewer", input=NEW_PASSWORD).stdout
    assert "API tokens ended: 1." in said
    assert theirs.get("/api/alerts").status_code == 401
    assert anothers.get("/api/alerts").status_code == 200


def test_a_new_password_lifts_only_that_users_lockout(site):
    def log_in(name):
        form = {"username": name, "password": NEW_PASSWORD}
        return site.client().post("/login", data=form).status_code

    for name in ("on-call", "other"):
        site.add_user(name, "reviewer")
        for _ in range(throttle.FOR_ACCOUNT_AT_ADDRESS):
            site.write(throttle.may_try, name, "testclient")
    assert log_in("on-call") == 429
    run("users", "password", "On-Call", input=NEW_PASSWORD)
    assert (log_in("on-call"), log_in("other")) == (303, 429)


def test_adding_a_user_names_the_database_and_says_when_it_is_new(data_dir):
    file = data_dir / "hemastream.db"
    first, second = (run("users", "add", name, input=PASSWORD) for name in ("first", "second"))
    assert f"a new one was made: {file}" in first.stderr
    assert (second.stdout, second.stderr) == (f"Added second as reviewer in {file}.\n", "")
