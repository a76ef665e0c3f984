"""The Python side of testbay, a test runner for GPU code."""
