# Compiler settings, and the functions that declare a stage, tests and a fuzz target.

option(FLUORO_WERROR "Treat warnings as errors" OFF)
set(FLUORO_SANITIZE "" CACHE STRING "Sanitizers for all but the agent, such as address,undefined")
option(FLUORO_FUZZ "Link the fuzz targets with libFuzzer (needs clang)" OFF)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

add_library(fluoro_settings INTERFACE)
target_include_directories(fluoro_settings INTERFACE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(fluoro_settings INTERFACE _GNU_SOURCE FLUORO_VERSION="${PROJECT_VERSION}")
# gcc checks for missing initialisers. clang would also flag the members that a designated
# initialiser leaves zero on purpose.
set(FLUORO_WARNINGS -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
    $<$<C_COMPILER_ID:Clang>:-Wno-missing-field-initializers>
    $<$<BOOL:${FLUORO_WERROR}>:-Werror>)
target_compile_options(fluoro_settings INTERFACE ${FLUORO_WARNINGS})
if(FLUORO_SANITIZE)
  target_compile_options(fluoro_settings INTERFACE
    -fsanitize=${FLUORO_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_link_options(fluoro_settings INTERFACE -fsanitize=${FLUORO_SANITIZE})
endif()
if(FLUORO_SANITIZE MATCHES thread)
  # ThreadSanitizer takes every clone() for a fork, which wrecks its state in a child that shares our
  # memory. It does not intercept the C library's other name for the function.
  target_compile_definitions(fluoro_settings INTERFACE clone=__clone)
endif()
if(FLUORO_FUZZ)
  target_compile_options(fluoro_settings INTERFACE -fsanitize=fuzzer-no-link)
  target_link_options(fluoro_settings INTERFACE -fsanitize=fuzzer-no-link)
endif()

# fluoro_stage(NAME USES library...) makes the static library fluoro_NAME, of the whole folder.
function(fluoro_stage name)
  cmake_parse_arguments(ARG "" "" "USES" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c *.S)
  list(FILTER sources EXCLUDE REGEX "/main\\.c$")
  add_library(fluoro_${name} STATIC ${sources})
  target_link_libraries(fluoro_${name} PUBLIC fluoro_settings ${ARG_USES})
endfunction()

# fluoro_test(NAME LABELS COMMAND...) declares a test, which shows as skipped if any of its cases is.
function(fluoro_test name labels)
  add_test(NAME ${name}
    COMMAND ${PROJECT_SOURCE_DIR}/tests/support/verdict ${FLUORO_SKIPS}/${name} ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS "${labels}" SKIP_RETURN_CODE 77)
endfunction()

# fluoro_unit_test(NAME SOURCES file... USES library...) makes a cmocka test.
function(fluoro_unit_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;USES" ${ARGN})
  add_executable(test_${name} ${ARG_SOURCES})
  target_include_directories(test_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(test_${name} PRIVATE PkgConfig::cmocka ${ARG_USES})
  fluoro_test(${name} unit $<TARGET_FILE:test_${name}>)
endfunction()

# fluoro_python_tests(PREFIX [LABELS label...] [IMPORTS folder...] [ENVIRONMENT NAME=value...]
#   [FIXTURES name...]) makes each test_NAME.py of this folder the test PREFIX_NAME. They may import
# from tests/e2e, and from those folders of the repository.
function(fluoro_python_tests prefix)
  cmake_parse_arguments(ARG "" "" "LABELS;IMPORTS;ENVIRONMENT;FIXTURES" ${ARGN})
  if(NOT ARG_LABELS)
    set(ARG_LABELS e2e)
  endif()
  list(PREPEND ARG_IMPORTS tests/e2e)
  list(TRANSFORM ARG_IMPORTS PREPEND ${PROJECT_SOURCE_DIR}/)
  list(JOIN ARG_IMPORTS : imports)
  list(APPEND ARG_ENVIRONMENT FLUORO=$<TARGET_FILE:fluoro> PYTHONPATH=${imports})
  file(GLOB scripts CONFIGURE_DEPENDS test_*.py)
  foreach(script ${scripts})
    cmake_path(GET script STEM name)
    string(REGEX REPLACE "^test" ${prefix} name ${name})
    string(REPLACE ${prefix}_${prefix} ${prefix} name ${name})
    fluoro_test(${name} "${ARG_LABELS}"
      ${Python3_EXECUTABLE} -B ${PROJECT_SOURCE_DIR}/tests/support/run_cases.py ${script})
    set_tests_properties(${name} PROPERTIES ENVIRONMENT "${ARG_ENVIRONMENT}"
      FIXTURES_REQUIRED "${ARG_FIXTURES}")
  endforeach()
endfunction()

# fluoro_fuzz_target(NAME SOURCES file... USES library...). Without libFuzzer it is only compiled.
function(fluoro_fuzz_target name)
  cmake_parse_arguments(ARG "" "" "SOURCES;USES" ${ARGN})
  if(FLUORO_FUZZ)
    add_executable(fuzz_${name} ${ARG_SOURCES})
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz_${name} OBJECT ${ARG_SOURCES})
  endif()
  target_include_directories(fuzz_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(fuzz_${name} PRIVATE ${ARG_USES})
endfunction()
