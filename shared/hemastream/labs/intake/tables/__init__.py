"""Tables of results. `rows` says whose a row is, and `result_rows` reads a row per result.

A row per patient goes from `layout` to `columns` (with `unit_inference`), `merging` and a
`lab_table`, whole columns at a time. `patient_rows` turns that into results for the stream.
"""
