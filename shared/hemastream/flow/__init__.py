"""Flow cytometry, from a cytometer's files to a report.

In the order of the data: `fcs` reads a file as a `tube`, which `linear` compensates. `cases` and
`manifest` say which tubes are one case. `preparation` puts their events on the panel's scales, and
`cohort` does so for many cases. `quality` checks them and `committee` diagnoses. A `model` holds
what `training` learns for those steps, `scoring` takes a case through them, and `report` presents
the result. `simulation` makes cases for trying it all out.
"""
