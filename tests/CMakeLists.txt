find_package(GTest REQUIRED)
find_program(PYTHON python3 REQUIRED)

add_custom_target(unit_tests)

# migrate_unit_tests(NAME FOLDER LIBRARIES...): one GoogleTest program from the .cpp files in FOLDER.
function(migrate_unit_tests name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(NOT sources)
    return()
  endif()
  add_executable(${name}_test ${sources})
  # Test bodies run once, so optimising them only costs build time.
  target_compile_options(${name}_test PRIVATE -O0)
  target_link_libraries(${name}_test PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  add_dependencies(unit_tests ${name}_test)
  add_test(NAME ${name} COMMAND ${name}_test --gtest_brief=1 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES LABELS unit TIMEOUT 600)
endfunction()

migrate_unit_tests(runbooks runbooks migrate_runbooks)
migrate_unit_tests(inventory inventory migrate_inventory)
migrate_unit_tests(state state migrate_state SQLite::SQLite3)
migrate_unit_tests(engine orchestrator/engine migrate_engine)
migrate_unit_tests(report orchestrator/report migrate_report)
migrate_unit_tests(remote orchestrator/remote migrate_remote)

file(GLOB step_support CONFIGURE_DEPENDS steps/support/*.cpp steps/support/*.hpp)
if(step_support)
  migrate_library(step_test_support steps/support NO_SCRIPTS PUBLIC migrate_steps GTest::gmock)
  target_compile_options(step_test_support PRIVATE -O0)
  migrate_unit_tests(steps steps step_test_support)
  file(GLOB subjects CONFIGURE_DEPENDS LIST_DIRECTORIES true RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/steps steps/*)
  foreach(subject IN LISTS subjects)
    if(NOT subject STREQUAL "support")
      migrate_unit_tests(steps_${subject} steps/${subject} step_test_support)
    endif()
  endforeach()
endif()

# Each tests/FOLDER/test_NAME.py is a unittest program that drives the real binary, named by $MIGRATE.
file(GLOB programs CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.py)
foreach(program IN LISTS programs)
  string(REGEX REPLACE "/test_(.*)\\.py$" ".\\1" name ${program})
  add_test(NAME ${name} COMMAND ${PYTHON} -B tests/${program} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES LABELS system TIMEOUT 1200
    ENVIRONMENT "MIGRATE=${PROJECT_BINARY_DIR}/migrate;PYTHONPATH=${PROJECT_SOURCE_DIR}/tests")
endforeach()

file(GLOB own_builds CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(own_build IN LISTS own_builds)
  get_filename_component(folder ${own_build} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
