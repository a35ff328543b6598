"""Routine blood results: reading them, and what they say about acute leukaemia.

`intake` and `table` read them into `values`, and `admissions` joins those of one patient.
`model.LabModel` runs the `classifiers` and then the clinical `rules`, which gives `scores`.
A model comes from `training` or is the `published` one. `simulation` makes up patients.
"""
