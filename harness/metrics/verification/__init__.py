"""Verification and open-set metrics: EER, TAR and DET curves."""
