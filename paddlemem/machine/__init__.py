"""The view from outside: the process tree and its limit. The only package that touches psutil and cgroups."""
