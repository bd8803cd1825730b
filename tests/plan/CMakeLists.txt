add_library(test_subject STATIC block_reports.c random_program.c subject.c machine.S)
target_link_libraries(test_subject PUBLIC test_sample fluoro_plan PkgConfig::cmocka)

foreach(name flow relocation room verify sleds blocks brevity property)
  fluoro_unit_test(plan_${name} SOURCES ${name}_test.c USES test_subject)
endforeach()

fluoro_fuzz_target(planner SOURCES planner_fuzz.c USES fluoro_plan)
add_executable(planner_seeds planner_seeds.c)
target_link_libraries(planner_seeds PRIVATE test_subject)
