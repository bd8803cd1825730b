fluoro_python_tests(e2e)
set_property(TEST e2e_bad_input e2e_control_flow e2e_filters e2e_list e2e_names e2e_plan_cache
  APPEND PROPERTY LABELS sanitize)
