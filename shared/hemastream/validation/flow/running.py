"""Trains and tests the planned models, on several cores if asked."""

from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from dataclasses import dataclass, replace
from multiprocessing import get_context

import pandas as pd
from threadpoolctl import threadpool_limits

from hemastream.arrays import Integers
from hemastream.errors import UnavailableError
from hemastream.flow.cohort import Cohort
from hemastream.flow.training import fit
from hemastream.progress import Progress
from hemastream.validation.flow.baselines import Baseline, Citrus, ClusterForest
from hemastream.validation.flow.plan import CITRUS, FOREST, WITHOUT_MINING, Trial

_BASELINES: dict[str, type[Baseline]] = {CITRUS: Citrus, FOREST: ClusterForest}


@dataclass(frozen=True)
class Call:
    called: str
    trust: str = ""
    vote_trust: str = ""
    atypical: bool = False


@dataclass(frozen=True)
class Study:
    cohort: Cohort
    classes: tuple[str, ...]
    truth: Integers
    """Each case's position in `classes`."""

    def calls(self, trial: Trial) -> list[Call]:
        """The model is given the training cases, and of the test cases only their events."""
        cases = self.cohort.cases
        labelled = [replace(cases[i], diagnosis=self.classes[self.truth[i]]) for i in trial.train]
        training = Cohort(self.cohort.panel, labelled, [])
        unseen = [cases[i].summary for i in trial.test]
        # The cores are shared out between trials, and one thread always adds up alike.
        with threadpool_limits(1):
            if trial.method in _BASELINES:
                # Which tubes a case has would give its diagnosis away.
                shared = self.cohort.shared_tubes().cases
                summaries = [shared[i].summary for i in trial.train]
                diagnoses = [case.diagnosis for case in labelled]
                baseline = _BASELINES[trial.method].fit(summaries, diagnoses, trial.round)
                return [Call(label) for label in baseline.predict(unseen)]
            model = fit(
                training, normal=self.classes[0], tile_mining=trial.method != WITHOUT_MINING
            )
            calls = []
            for case in unseen:
                quality = model.check(case)
                found = model.diagnose(case, quality, explain=False)
                calls.append(Call(found.label, found.trust, found.vote_trust, quality.atypical))
            return calls


def run(study: Study, trials: Sequence[Trial], workers: int, progress: Progress) -> pd.DataFrame:
    """A row for each test case of each trial. `truth` and `called` are positions in the classes."""
    step, tables = "Training and testing", []
    progress(step, 0, len(trials))
    for trial, calls in zip(trials, _all_calls(study, trials, workers), strict=True):
        tables.append(
            pd.DataFrame(calls).assign(
                called=[study.classes.index(call.called) for call in calls],
                truth=study.truth[trial.test],
                case=trial.test,
                method=trial.method,
                round=trial.round,
                training_cases=len(trial.train),
            )
        )
        progress(step, len(tables), len(trials))
    return pd.concat(tables, ignore_index=True)


def _all_calls(study: Study, trials: Sequence[Trial], workers: int) -> Iterator[list[Call]]:
    if workers == 1:
        yield from map(study.calls, trials)
        return
    # A forked process would inherit the locks of threads that it does not have.
    with ProcessPoolExecutor(workers, get_context("spawn"), _receive, (study,)) as pool:
        try:
            yield from pool.map(_calls_in_worker, trials)
        except BrokenExecutor as error:
            raise UnavailableError(
                "A worker was killed, perhaps for lack of memory. Try fewer workers."
            ) from error


_study: Study


def _receive(study: Study) -> None:
    """A worker is sent the cohort once, not with every trial."""
    global _study
    _study = study


def _calls_in_worker(trial: Trial) -> list[Call]:
    return _study.calls(trial)
