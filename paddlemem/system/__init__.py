"""Reads the machine: process trees, memory limits, GPUs and installed packages, through psutil, cgroups and NVML."""
