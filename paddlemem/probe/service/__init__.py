"""What the probe knows of an inference service: its requests and its Predictors."""
