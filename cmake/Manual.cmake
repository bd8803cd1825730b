# Man pages and completions, which the built program writes; and the rest of the documentation.
set(manual ${PROJECT_BINARY_DIR}/manual)
add_custom_command(OUTPUT ${manual}/man1/fluoro.1
  COMMAND ${CMAKE_COMMAND} -DFLUORO=$<TARGET_FILE:fluoro> -DFOLDER=${manual}
          -P ${CMAKE_CURRENT_LIST_DIR}/write_manual.cmake
  DEPENDS fluoro ${CMAKE_CURRENT_LIST_DIR}/write_manual.cmake
  COMMENT "Writing the man pages and completions"
  VERBATIM)
add_custom_target(manual ALL DEPENDS ${manual}/man1/fluoro.1)

install(DIRECTORY ${manual}/man1 TYPE MAN)
install(FILES ${manual}/fluoro.bash RENAME fluoro
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES ${manual}/fluoro.zsh RENAME _fluoro
  DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
install(FILES ${manual}/fluoro.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs examples TYPE DOC PATTERN start-redis
  PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
