"""The path of every value, whichever reader it came from.

`raw` identifies the test and reads the number. `lab_value` converts and checks it, and `derived`
adds what follows from it. The `builder` gathers a patient's values into a `LabResult`, with their
`times`. `arrival` holds what a reader is told of the delivery.
"""
