"""What lab-intake keeps: its `tables`, the deliveries' `ledgers`, and `fhir_state`."""
