"""Chooses the question and the populations of each expert, and fits it."""

import numpy as np
from scipy.optimize import minimize

from hemastream.arrays import Floats, Integers, Mask
from hemastream.flow.committee import parameters as params
from hemastream.flow.committee.experts.abc_analysis import abc_analysis
from hemastream.flow.committee.experts.expert import Expert, Question, softmax
from hemastream.flow.committee.labels import CLL_LIKE, HCL
from hemastream.flow.committee.populations.features import TubeFeatures

ABNORMAL = "abnormal"


def fit_experts(
    tube: str, features: TubeFeatures, classes: Integers, names: tuple[str, ...], hairy_cells: bool
) -> list[Expert]:
    """A tube's experts. `classes` indexes `names`, and is -1 for cases not to learn from."""
    experts = _detection_experts(tube, features, classes, names[0])
    subtypes = np.maximum(classes - 1, -1)
    for question in _subtype_questions(names[1:], hairy_cells):
        answers = np.where(subtypes < 0, -1, np.take(question.answer_of_outcome, subtypes))
        matrix = features.matrix(question.source)
        if question.source == "phenotype":
            columns: Integers = np.arange(matrix.shape[1])
        else:
            contrasts = [
                (answers == a, (answers >= 0) & (answers != a))
                for a in range(len(question.answers))
            ]
            columns = _important(
                matrix, contrasts, features.distinct, params.MOST_POPULATIONS["share"]
            )
        experts.append(_train(question, tube, matrix, columns, answers))
    return experts


def _detection_experts(
    tube: str, features: TubeFeatures, classes: Integers, normal: str
) -> list[Expert]:
    """One for the frequent populations (set A) and one for the rare ones (sets B and C)."""
    contrasts = [(classes == label, classes == 0) for label in range(1, classes.max() + 1)]
    chosen = _important(
        features.excess, contrasts, features.distinct, params.MOST_POPULATIONS["excess"]
    )
    frequent = rare = chosen
    if len(chosen):
        sets = abc_analysis(features.frequency[:, chosen][classes >= 0].mean(axis=0))
        frequent, rare = chosen[sets.a], chosen[np.append(sets.b, sets.c)]
    return [
        _train(
            Question(
                name=name,
                level="L1",
                source="excess",
                answers=(normal, ABNORMAL),
                answer_of_outcome=(0, 1),
            ),
            tube,
            features.excess,
            columns,
            np.minimum(classes, 1),
        )
        for name, columns in (("frequent populations", frequent), ("rare populations", rare))
    ]


def _subtype_questions(subtypes: tuple[str, ...], hairy_cells: bool) -> list[Question]:
    if len(subtypes) < 2:
        return []
    questions = [
        Question(
            name=label,
            level="L2",
            source="share",
            answers=(f"not {label}", label),
            answer_of_outcome=tuple(int(subtype == label) for subtype in subtypes),
        )
        for label in ((CLL_LIKE, HCL) if hairy_cells else (CLL_LIKE,))
        if label in subtypes
    ]
    each = {"level": "L3", "answers": subtypes, "answer_of_outcome": range(len(subtypes))}
    return [
        *questions,
        Question.model_validate({"name": "subtype populations", "source": "share", **each}),
        Question.model_validate({"name": "phenotype", "source": "phenotype", **each}),
    ]


def cohens_d(first: Floats, second: Floats) -> Floats:
    """For each column. The floor on the spread keeps a tiny steady difference from winning."""
    squares = first.var(axis=0) * len(first) + second.var(axis=0) * len(second)
    variance = squares / max(len(first) + len(second) - 2, 1)
    effect: Floats = (first.mean(axis=0) - second.mean(axis=0)) / np.sqrt(variance + 0.01)
    return effect


def _important(
    matrix: Floats, contrasts: list[tuple[Mask, Mask]], distinct: Mask, most: int
) -> Integers:
    """For each contrast, the populations in set A by Cohen's d, without near copies."""
    chosen: list[int] = []
    for these, those in contrasts:
        if not (these.any() and those.any()):
            continue
        effects = cohens_d(matrix[these], matrix[those]) * distinct
        candidates = abc_analysis(effects).a[: 3 * most]
        candidates = candidates[effects[candidates] > 0]
        values = matrix[:, candidates][these | those]
        values = values - values.mean(axis=0)
        values /= np.linalg.norm(values, axis=0)
        copies = np.triu(values.T @ values > params.COPY_CORRELATION, 1).any(axis=0)
        chosen += candidates[~copies][:most].tolist()
    return np.unique(np.array(chosen, int))


def _train(
    question: Question, tube: str, matrix: Floats, columns: Integers, answers: Integers
) -> Expert:
    values, answers = matrix[:, columns][answers >= 0].astype(float), answers[answers >= 0]
    truth = np.eye(len(question.answers))[answers]
    # Answers weigh alike, but one case counts for ten at most.
    counts = truth.sum(axis=0)
    weights = np.minimum(len(answers) / len(counts) / counts[answers], 10)[:, None]
    centre = (weights * values).sum(axis=0) / max(weights.sum(), 1e-9)
    design = np.column_stack([values - centre, np.ones(len(values))])
    penalty = params.RIDGE_PENALTY[question.source]

    def loss(flat: Floats) -> tuple[float, Floats]:
        coefficients = flat.reshape(-1, len(counts))
        probabilities = softmax(design @ coefficients)
        cross_entropy = -(weights * truth * np.log(probabilities + 1e-300)).sum()
        slope = design.T @ (weights * (probabilities - truth)) + penalty * coefficients
        return cross_entropy + penalty / 2 * flat @ flat, slope.ravel()

    start = np.zeros(design.shape[1] * len(counts))
    best = minimize(loss, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-4, "maxcor": 5})
    fitted = best.x.reshape(-1, len(counts))
    return Expert(
        question=question,
        tube=tube,
        columns=columns,
        centre=centre,
        coefficients=fitted[:-1],
        intercepts=fitted[-1],
    )
