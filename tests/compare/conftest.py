import tensor_cases  # noqa: F401 - it says where the library is
