"""HL7 v2: `syntax`, then `orders`, `identity` and `values`, which the `reader` joins."""
