"""Runs inside the user's process, and imports little. The only package that touches Paddle or memray's tracker."""
