set(MIGRATE_GENERATED ${PROJECT_BINARY_DIR}/generated)

# migrate_library(NAME FOLDER [PROFILE ...] [PUBLIC ...] [PRIVATE ...])
#
# Builds every .cpp below FOLDER. Each .sh, .py and .yaml there is embedded: steps/ib/sminfo.sh becomes
# `migrate::embedded::steps_ib_sminfo_sh`, a string_view declared by "steps/ib/sminfo.sh.hpp".
function(migrate_library name folder)
  cmake_parse_arguments(ARG "NO_SCRIPTS" "PROFILE" "PUBLIC;PRIVATE" ${ARGN})
  get_filename_component(folder ${folder} ABSOLUTE)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp ${folder}/*.hpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  if(NOT ARG_NO_SCRIPTS)
    file(GLOB_RECURSE scripts CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
         ${folder}/*.sh ${folder}/*.py ${folder}/*.yaml)
    foreach(script IN LISTS scripts)
      migrate_embed(${script} header)
      list(APPEND sources ${header})
    endforeach()
  endif()
  add_library(${name} STATIC ${sources})
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX)
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR} ${MIGRATE_GENERATED})
  target_link_libraries(${name} PUBLIC ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
  if(ARG_PROFILE)
    migrate_use_profile(${name} ${ARG_PROFILE})
  endif()
endfunction()

# Generates the header that holds `path` (relative to the project's root), and names it in `header_variable`.
function(migrate_embed path header_variable)
  string(MAKE_C_IDENTIFIER ${path} symbol)
  set(header ${MIGRATE_GENERATED}/${path}.hpp)
  add_custom_command(
    OUTPUT ${header}
    COMMAND ${CMAKE_COMMAND} -DINPUT=${PROJECT_SOURCE_DIR}/${path} -DOUTPUT=${header} -DSYMBOL=${symbol}
            -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
    DEPENDS ${PROJECT_SOURCE_DIR}/${path} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
    VERBATIM)
  set(${header_variable} ${header} PARENT_SCOPE)
endfunction()

# Embeds the files that match the glob patterns after `source`, and compiles `source`.in into `target` with
# @INCLUDES@ and @FILES@ (a list of {"path", text} pairs, relative to the current folder) filled in.
function(migrate_embed_table target source)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${ARGN})
  list(FILTER files EXCLUDE REGEX "(^|/)(\\.migrate|__pycache__)/")
  file(RELATIVE_PATH here ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  set(INCLUDES "")
  set(FILES "")
  foreach(file IN LISTS files)
    migrate_embed(${here}/${file} header)
    target_sources(${target} PRIVATE ${header})
    string(MAKE_C_IDENTIFIER ${here}/${file} symbol)
    string(APPEND INCLUDES "#include \"${here}/${file}.hpp\"\n")
    string(APPEND FILES "      {\"${file}\", embedded::${symbol}},\n")
  endforeach()
  configure_file(${source}.in ${MIGRATE_GENERATED}/${here}/${source} @ONLY)
  target_sources(${target} PRIVATE ${MIGRATE_GENERATED}/${here}/${source})
endfunction()
