fluoro_python_tests(random LABELS random)
