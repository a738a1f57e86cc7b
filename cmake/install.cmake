include(GNUInstallDirs)

# The binary writes these from its own declarations.
set(manuals ${PROJECT_BINARY_DIR}/manuals)
add_custom_command(
  OUTPUT ${manuals}/migrate.1.gz ${manuals}/migration.schema.json
  COMMAND ${CMAKE_COMMAND} -E make_directory ${manuals}
  COMMAND migrate man > ${manuals}/migrate.1
  COMMAND gzip -9nf ${manuals}/migrate.1
  COMMAND migrate schema > ${manuals}/migration.schema.json
  DEPENDS migrate)
add_custom_target(manuals ALL DEPENDS ${manuals}/migrate.1.gz ${manuals}/migration.schema.json)

# Only the archive carries this; see archive/make_archive.py. Its declarations came with glibc 2.35.
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(_dl_find_object dlfcn.h MIGRATE_HAS_DL_FIND_OBJECT)
if(MIGRATE_HAS_DL_FIND_OBJECT)
  add_library(migrate_glibc_fallbacks SHARED cmake/archive/glibc_fallbacks.cpp)
  target_compile_options(migrate_glibc_fallbacks PRIVATE -fno-exceptions)
  target_link_options(migrate_glibc_fallbacks PRIVATE -s LINKER:--as-needed)
endif()

install(TARGETS migrate)
install(FILES ${manuals}/migrate.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${manuals}/migration.schema.json DESTINATION ${CMAKE_INSTALL_DATADIR}/migrate)
install(FILES orchestrator/cli/manual/completion_bash.sh RENAME migrate
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES orchestrator/cli/manual/completion_zsh.sh RENAME _migrate
        DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions)
install(FILES README.md TYPE DOC)
install(FILES LICENSE RENAME copyright TYPE DOC)
install(DIRECTORY docs TYPE DOC)

set(lab_packages "")
file(GLOB lists cmake/packages/lab*.txt)
foreach(list IN LISTS lists)
  file(STRINGS ${list} packages REGEX "^[a-z]")
  list(APPEND lab_packages ${packages})
endforeach()
list(REMOVE_DUPLICATES lab_packages)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The migrate maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "gated, resumable runbooks for moving a GPU cluster")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Runs a phased runbook over SSH, blocks on missing owners and evidence,\nresumes after failures and keeps a hash-chained audit log.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS openssh-client)
list(JOIN lab_packages ", " CPACK_DEBIAN_PACKAGE_SUGGESTS)
include(CPack)
