"""The FlowXAI committee, in the order of the paper's steps.

`populations` are found by ALPODS, `experts` classify by them, and the `combiner` makes one verdict.
`novelty` and `trust` say how far it holds, with `doubts`, and `explanation` says what it rests on.
`committee` runs the steps on a case, `learning` trains them, and `parameters` has their numbers.
"""
