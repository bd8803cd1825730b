# libfluoro runs in users' programs, so it takes none of our dependencies, and no sanitizer.
add_library(fluoro_library OBJECT
  agent.c
  counter.c
  errors.c
  handlers.c
  hooks.c
  linux/definition.c
  linux/launch.c
  linux/link.c
  linux/x86_64/thread_register.c
  markers.c
  recording.c
  registry.c
  step.c)
target_include_directories(fluoro_library PRIVATE
  ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(fluoro_library PRIVATE
  _GNU_SOURCE FLUORO_RECORDER_PATH="${PROJECT_BINARY_DIR}/fluoro")
target_compile_options(fluoro_library PRIVATE
  ${FLUORO_WARNINGS} -fPIC -fvisibility=hidden -fno-builtin -fno-lto)
set_source_files_properties(markers.c PROPERTIES COMPILE_OPTIONS -mgeneral-regs-only)

fluoro_one_object(fluoro fluoro_library)
add_library(fluoro_shared SHARED ${whole})
add_library(fluoro_static STATIC ${whole})
foreach(library fluoro_shared fluoro_static)
  add_dependencies(${library} fluoro_whole)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME fluoro LINKER_LANGUAGE C
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  target_include_directories(${library} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(${library} PRIVATE -pthread ${CMAKE_DL_LIBS})
endforeach()
set_target_properties(fluoro_shared PROPERTIES EXPORT_NAME fluoro VERSION ${PROJECT_VERSION} SOVERSION 0)
set_target_properties(fluoro_static PROPERTIES EXPORT_NAME static)
# Hooks outlive a dlclose. Binding a symbol late would not be safe in a signal handler.
target_link_options(fluoro_shared PRIVATE -Wl,-z,nodelete -Wl,-z,now)

install(TARGETS fluoro_shared fluoro_static EXPORT fluoro)
install(FILES ${PROJECT_SOURCE_DIR}/include/fluoro.h TYPE INCLUDE)
configure_file(name_recorder.cmake.in name_recorder.cmake @ONLY)
install(SCRIPT ${CMAKE_CURRENT_BINARY_DIR}/name_recorder.cmake)
fluoro_pkg_config(fluoro "Zones, events and hooks for the fluoro tracing profiler" "")
