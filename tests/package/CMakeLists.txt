fluoro_python_tests(package install)
