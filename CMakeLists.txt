cmake_minimum_required(VERSION 3.21)
project(fluoro VERSION 0.1.0 DESCRIPTION "Tracing profiler for unmodified programs" LANGUAGES C ASM)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(CTest)
include(CMakePackageConfigHelpers)
include(cmake/Libraries.cmake)
include(cmake/Stages.cmake)

add_subdirectory(src)
include(cmake/Manual.cmake)
install(TARGETS fluoro)
install(EXPORT fluoro FILE fluoroConfig.cmake NAMESPACE fluoro::
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/fluoro)
write_basic_package_version_file(fluoroConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/fluoroConfigVersion.cmake
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/fluoro)

include(cmake/Package.cmake)

if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
