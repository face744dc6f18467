"""`paddlemem attach`: puts a probe into a process that was started without paddlemem, for a time."""
