"""What all estimators and models share."""
