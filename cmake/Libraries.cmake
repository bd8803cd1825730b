# Libraries for users' programs, and how they are installed.
include(GNUInstallDirs)

# Joins an object library into the file ${whole}, made by the target NAME_whole, so that a static
# library too shows only the public names.
function(fluoro_one_object name objects)
  set(whole ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
  set(script ${PROJECT_SOURCE_DIR}/src/lib/one_section.ld)
  add_custom_command(OUTPUT ${whole}
    COMMAND ${CMAKE_LINKER} -r -T ${script} -o ${whole} $<TARGET_OBJECTS:${objects}>
    COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${whole}
    DEPENDS ${objects} $<TARGET_OBJECTS:${objects}> ${script}
    COMMAND_EXPAND_LISTS)
  add_custom_target(${name}_whole DEPENDS ${whole})
  set(whole ${whole} PARENT_SCOPE)
endfunction()

# Writes NAME.pc for the build tree (in build/pkgconfig), and installs one that can be moved.
# Further arguments are the linker's flags, in place of -lNAME.
function(fluoro_pkg_config name description requires)
  list(JOIN ARGN " " flags)
  if(NOT flags)
    set(flags -l${name})
  endif()
  set(template ${PROJECT_SOURCE_DIR}/cmake/library.pc.in)
  set(includedir ${PROJECT_SOURCE_DIR}/include)
  set(libdir ${PROJECT_BINARY_DIR})
  set(run_path " -Wl,-rpath,\${libdir}")
  configure_file(${template} ${PROJECT_BINARY_DIR}/pkgconfig/${name}.pc @ONLY)

  file(RELATIVE_PATH includedir ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  set(includedir "\${libdir}/${includedir}")
  set(libdir "\${pcfiledir}/..")
  configure_file(${template} elsewhere/${name}.pc @ONLY)
  # Only under /usr does the loader find a library by itself. The prefix may come as late as this.
  set(run_path "")
  configure_file(${template} usr/${name}.pc @ONLY)
  install(CODE [[
    set(variant elsewhere)
    if(CMAKE_INSTALL_PREFIX STREQUAL /usr)
      set(variant usr)
    endif()]])
  install(FILES "${CMAKE_CURRENT_BINARY_DIR}/\${variant}/${name}.pc"
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
