"""Which files belong together as one case.

`identity` finds a file's case id and patient, with `naming` for names that people typed.
`samples` tells apart the samples that share an id, by their dates. `grouping` applies both
to files that are given all at once. `inspection` shows a person how one file is understood.
"""
