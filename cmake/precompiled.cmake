# Precompiled headers. Each source still includes all that it uses, since the linter does without these.
set(MIGRATE_COMMON_HEADERS
  <algorithm> <array> <chrono> <cmath> <cstdint> <deque> <fmt/core.h> <functional> <map> <memory> <optional> <set>
  <stdexcept> <string> <string_view> <tuple> <unordered_map> <utility> <variant> <vector>)
# Some libraries ask for this, and a precompiled header fits only sources that agree with it.
add_compile_options(-pthread)

# migrate_profile(NAME OPTIONS ... [HEADERS ...])
#
# Compiler options, and a header precompiled with them that every target of the profile shares.
function(migrate_profile name)
  cmake_parse_arguments(ARG "" "" "OPTIONS;HEADERS" ${ARGN})
  file(CONFIGURE OUTPUT ${MIGRATE_GENERATED}/empty.cpp CONTENT "")
  add_library(profile_${name} OBJECT EXCLUDE_FROM_ALL ${MIGRATE_GENERATED}/empty.cpp)
  target_include_directories(profile_${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(profile_${name} PRIVATE fmt::fmt)
  target_compile_options(profile_${name} PRIVATE ${ARG_OPTIONS})
  target_precompile_headers(profile_${name} PRIVATE ${MIGRATE_COMMON_HEADERS} ${ARG_HEADERS})
  set(launcher sh ${PROJECT_SOURCE_DIR}/cmake/fresh_header.sh
      ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/profile_${name}.dir/cmake_pch.hxx.gch ${CMAKE_CXX_COMPILER_LAUNCHER})
  set_target_properties(profile_${name} PROPERTIES MIGRATE_OPTIONS "${ARG_OPTIONS}" CXX_COMPILER_LAUNCHER "${launcher}")
endfunction()

function(migrate_use_profile target name)
  get_target_property(options profile_${name} MIGRATE_OPTIONS)
  target_compile_options(${target} PRIVATE ${options})
  target_precompile_headers(${target} REUSE_FROM profile_${name})
endfunction()

# Code that runs for every host or event is optimised fully. For the rest, -O2 adds a third to the build and no speed
# that anyone could notice.
if(CMAKE_BUILD_TYPE STREQUAL "Release")
  set(light -Og)
endif()
migrate_profile(hot)
migrate_profile(cold OPTIONS ${light})
# Nearly every file above the engine includes this header, so precompiling it makes no edit rebuild more.
migrate_profile(engine HEADERS <orchestrator/engine/plan/step_view.hpp>)
migrate_profile(above_engine OPTIONS ${light} HEADERS <orchestrator/engine/plan/step_view.hpp>)
# Test bodies run once, so optimising them only costs build time.
migrate_profile(test OPTIONS -O0 -DGTEST_HAS_PTHREAD=1 HEADERS <gmock/gmock.h> <gtest/gtest.h>)
