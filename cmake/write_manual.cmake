# cmake -DFLUORO=PROGRAM -DFOLDER=FOLDER -P write_manual.cmake
function(write_help file)
  execute_process(COMMAND ${FLUORO} help ${ARGN} OUTPUT_FILE ${FOLDER}/${file} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

file(REMOVE_RECURSE ${FOLDER})
file(MAKE_DIRECTORY ${FOLDER}/man1)
foreach(shell bash zsh fish)
  write_help(fluoro.${shell} --format ${shell})
endforeach()

# The overview refers to the page of each command.
write_help(overview.1 --format man)
file(STRINGS ${FOLDER}/overview.1 references REGEX "^\\.BR fluoro")
foreach(reference ${references})
  string(REGEX MATCH "-([a-z]+)" command "${reference}")
  write_help(man1/fluoro${command}.1 --format man ${CMAKE_MATCH_1})
endforeach()
# Last, as the build takes it for all of them.
file(RENAME ${FOLDER}/overview.1 ${FOLDER}/man1/fluoro.1)
