if(FLUORO_SANITIZE MATCHES thread)
  fluoro_python_tests(races LABELS races IMPORTS tests/attach tests/tracy)
endif()
