"""What laboratories write: `units`, test names (`spellings`) and codes (`loinc`), `materials`,
`findings` in words and a result's `status`. A `site` adds its own codes and units.
"""
