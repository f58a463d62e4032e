"""The programs in testapps/triage, and their recordings."""
