"""How hard the simulated cases are for 100 k-means clusters a tube and a random forest."""

from sklearn.metrics import matthews_corrcoef

from hemastream.flow.cohort import summarise_cohort
from hemastream.flow.committee.labels import assign_classes
from hemastream.flow.simulation import simulate_cohort
from hemastream.validation.flow.baselines import ClusterForest

TRAINING, TEST, EVENTS = 512, 600, 10_000


def main() -> None:
    cases = [
        *simulate_cohort(TRAINING, 1, events=EVENTS),
        *simulate_cohort(TEST, 2, events=EVENTS, gain_shift=0.15),
    ]
    summarised = summarise_cohort(cases).cases
    summaries = [case.summary for case in summarised]
    labels = assign_classes([case.diagnosis for case in summarised]).of_cases
    forest = ClusterForest.fit(summaries[:TRAINING], labels[:TRAINING])
    score = matthews_corrcoef(labels[TRAINING:], forest.predict(summaries[TRAINING:]))
    print(f"Seven-class MCC on {TEST} simulated cases with shifted gains: {score:.2f}")


if __name__ == "__main__":
    main()
