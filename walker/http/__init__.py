"""`HTTPCollector` on treq, and the agent beneath it."""
