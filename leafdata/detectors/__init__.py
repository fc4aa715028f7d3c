"""The registry of detectors and their adapters."""
