"""HL7 v2 over TCP: the `server` receives `frames`, stores them, and sends `acknowledgements`."""
