"""The process that runs Python tests for the runner.

This package is embedded in the binary and runs in the tests' own interpreter, from Python 3.9.
It uses the standard library only, and pytest when the suite does.
docs/worker-protocol.md describes its processes and messages.
"""
