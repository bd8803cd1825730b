# Libraries for users' programs, and how they are installed.
include(GNUInstallDirs)

# Writes NAME.pc for the build tree (in build/pkgconfig), and installs one that can be moved.
function(fluoro_pkg_config name description requires)
  set(template ${PROJECT_SOURCE_DIR}/cmake/library.pc.in)
  set(includedir ${PROJECT_SOURCE_DIR}/include)
  set(libdir ${PROJECT_BINARY_DIR})
  set(run_path " -Wl,-rpath,\${libdir}")
  configure_file(${template} ${PROJECT_BINARY_DIR}/pkgconfig/${name}.pc @ONLY)

  file(RELATIVE_PATH includedir ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  set(includedir "\${libdir}/${includedir}")
  set(libdir "\${pcfiledir}/..")
  set(run_path "")
  configure_file(${template} ${name}.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
