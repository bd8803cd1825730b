fluoro_python_tests(faults LABELS faults)
