cmake_minimum_required(VERSION 3.22)
project(migrate VERSION 0.2.0 LANGUAGES CXX)

option(MIGRATE_TESTS "Build the tests" ON)
option(MIGRATE_WERROR "Treat warnings as errors" ON)
set(MIGRATE_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
# No NDEBUG: assertions ship enabled.
set(CMAKE_CXX_FLAGS_RELEASE "-O2")

# Designated initializers leave out the fields whose defaults are right.
add_compile_options(-Wall -Wextra -Wconversion -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12 reports these inside std::string and std::variant for correct code (GCC bugs 105329, 80635).
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized)
else()
  add_compile_options(-Wno-sign-conversion)
endif()
if(MIGRATE_WERROR)
  add_compile_options(-Werror)
endif()
if(MIGRATE_SANITIZE)
  add_compile_options(-fsanitize=${MIGRATE_SANITIZE} -fno-sanitize-recover=all -g1)
  add_link_options(-fsanitize=${MIGRATE_SANITIZE})
endif()

include(cmake/dependencies.cmake)
include(cmake/library.cmake)
include(cmake/precompiled.cmake)

add_subdirectory(base)
add_subdirectory(runbooks)
add_subdirectory(inventory)
add_subdirectory(state)
add_subdirectory(steps)
add_subdirectory(orchestrator)
include(cmake/install.cmake)

if(MIGRATE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
