"""Classification scores and calibration, independent of any model."""
