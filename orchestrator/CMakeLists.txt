migrate_library(migrate_remote remote PROFILE cold
  PUBLIC migrate_inventory migrate_runbooks
  PRIVATE Boost::headers PkgConfig::libssh spdlog::spdlog Threads::Threads)
# Compiled as two units, which takes a third less time: the sources that include Boost, and the rest.
set_target_properties(migrate_remote PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
file(GLOB_RECURSE remote_sources remote/*.cpp)
set_source_files_properties(${remote_sources} PROPERTIES UNITY_GROUP plain)
set_source_files_properties(remote/loop.cpp remote/child_process.cpp PROPERTIES UNITY_GROUP boost)
migrate_library(migrate_engine engine PROFILE engine PUBLIC migrate_steps migrate_state)

# A snapshot of the state is read only by a build that has the same sources for it; see engine/replay/snapshot.cpp.
file(GLOB replay_sources CONFIGURE_DEPENDS engine/log/events.hpp engine/log/stored_fields.hpp engine/replay/*.?pp
     remote/protocol.hpp ../steps/framework/measurement.hpp ../runbooks/model/better.hpp ../runbooks/model/effect.hpp)
add_custom_command(
  OUTPUT ${MIGRATE_GENERATED}/replay_digest.hpp
  COMMAND ${CMAKE_COMMAND} "-DINPUTS=${replay_sources}" -DOUTPUT=${MIGRATE_GENERATED}/replay_digest.hpp
          -DMACRO=MIGRATE_REPLAY_DIGEST -P ${PROJECT_SOURCE_DIR}/cmake/digest.cmake
  DEPENDS ${replay_sources} ${PROJECT_SOURCE_DIR}/cmake/digest.cmake
  VERBATIM)
target_sources(migrate_engine PRIVATE ${MIGRATE_GENERATED}/replay_digest.hpp)

migrate_library(migrate_cost cost PROFILE cold PUBLIC migrate_runbooks)
migrate_library(migrate_discovery discovery PROFILE cold PUBLIC migrate_steps)
migrate_library(migrate_report report PROFILE above_engine PUBLIC migrate_engine migrate_cost)
migrate_embed(orchestrator/report/report.css stylesheet)
target_sources(migrate_report PRIVATE ${stylesheet})
migrate_library(migrate_app app PROFILE above_engine
  PUBLIC migrate_discovery migrate_engine migrate_remote migrate_report
  PRIVATE OpenSSL::Crypto spdlog::spdlog)
migrate_library(migrate_board board PROFILE engine
  PUBLIC migrate_app
  PRIVATE Boost::headers OpenSSL::SSL Threads::Threads ZLIB::ZLIB)
migrate_embed_table(migrate_board board/assets.cpp board/assets/*)
migrate_library(migrate_cli cli PROFILE above_engine PUBLIC migrate_board PRIVATE CLI11::CLI11)

# A command joins the catalog by its file's name; see cli/command.hpp.
set(DECLARATIONS "")
set(ADDITIONS "")
file(GLOB files CONFIGURE_DEPENDS cli/commands/*_command.cpp)
foreach(file IN LISTS files)
  get_filename_component(function ${file} NAME_WE)
  string(APPEND DECLARATIONS "Command ${function}();\n")
  string(APPEND ADDITIONS "    all.push_back(${function}());\n")
endforeach()
configure_file(cli/catalog.cpp.in ${MIGRATE_GENERATED}/orchestrator/cli/catalog.cpp @ONLY)
target_sources(migrate_cli PRIVATE ${MIGRATE_GENERATED}/orchestrator/cli/catalog.cpp)

add_executable(migrate cli/main.cpp)
target_link_libraries(migrate PRIVATE migrate_cli)
migrate_use_profile(migrate above_engine)
set_target_properties(migrate PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

file(WRITE ${MIGRATE_GENERATED}/version.hpp.new "#pragma once\n#define MIGRATE_VERSION \"${PROJECT_VERSION}\"\n")
configure_file(${MIGRATE_GENERATED}/version.hpp.new ${MIGRATE_GENERATED}/version.hpp COPYONLY)

if(MIGRATE_SANITIZE STREQUAL "thread" AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # Asio's fences, which TSan does not model; that can only add reports, not hide them.
  target_compile_options(migrate_remote PRIVATE -Wno-tsan)
endif()
