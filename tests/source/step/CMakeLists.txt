add_executable(block_sequence sequence.c)
target_link_libraries(block_sequence PRIVATE fluoro_analysis)

# Without sanitizers, as the traced program gets it too.
add_library(branch_steps MODULE branch_steps.c ${PROJECT_SOURCE_DIR}/src/isa/x86_64/decode.c)
target_include_directories(branch_steps PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(branch_steps PRIVATE _GNU_SOURCE)
target_link_libraries(branch_steps PRIVATE ${ZYDIS_LIBRARY} ${CMAKE_DL_LIBS})

fluoro_python_tests(step IMPORTS tests/lib)
set_property(TEST step_annotate APPEND PROPERTY LABELS sanitize)

# Compiled here only for the linters.
add_library(stepping_user OBJECT EXCLUDE_FROM_ALL programs/own.c)
target_link_libraries(stepping_user PRIVATE fluoro_shared)
target_compile_definitions(stepping_user PRIVATE _GNU_SOURCE)
