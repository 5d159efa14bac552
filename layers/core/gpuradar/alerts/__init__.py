"""Rules, the detectors that apply them, and the alerts that they make."""
