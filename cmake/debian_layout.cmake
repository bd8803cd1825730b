# Run by cpack on the staged files: puts them where Debian looks for them.
if(NOT CPACK_GENERATOR STREQUAL DEB)
  return()
endif()
set(share ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX}/share)
file(RENAME ${share}/zsh/site-functions ${share}/zsh/vendor-completions)
file(RENAME ${share}/doc/fluoro/LICENSE ${share}/doc/fluoro/copyright)
file(APPEND ${share}/doc/fluoro/copyright "
The program fluoro is linked statically with the demanglers of GNU libiberty,
which are under the GNU Lesser General Public License, version 2 or later, or the
General Public License with a linking exception. Debian's source package
libiberty has their source, and /usr/share/common-licenses has the licences.
")
execute_process(COMMAND gzip -9 --no-name --recursive ${share}/man COMMAND_ERROR_IS_FATAL ANY)
