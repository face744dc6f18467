"""The probe in a process that was started without paddlemem."""
