"""FHIR R4: a `bundle` and what its `notifications` lack, then each resource's `lineage`,
`identity`, `values` and earlier `versions`, which the `reader` joins.
"""
