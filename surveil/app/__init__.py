"""Wires sources, the pipeline and sinks into a scan, a watch, the demo and the Python API."""
