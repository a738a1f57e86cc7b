# kinds.cpp defines the catalog of step kinds, so the linker never takes the product's own from its library.
add_library(simulated_runbooks OBJECT book.cpp kinds.cpp)
target_link_libraries(simulated_runbooks PUBLIC migrate_engine)
migrate_use_profile(simulated_runbooks hot)

add_executable(simulate checkers.cpp controller.cpp hosts.cpp operator.cpp proof.cpp renaming.cpp simulate.cpp
               team/office.cpp team/people.cpp team/referee.cpp team/script.cpp team/site.cpp)
target_link_libraries(simulate PRIVATE simulated_runbooks)
migrate_use_profile(simulate hot)
set(seeds 2000)
if(MIGRATE_SANITIZE)
  set(seeds 300)  # a seed takes some twenty times as long
endif()
add_test(NAME simulation COMMAND simulate --seeds ${seeds})
add_test(NAME simulation.team COMMAND simulate --team --seeds ${seeds})
set_tests_properties(simulation simulation.team PROPERTIES LABELS unit TIMEOUT 1800)

add_executable(rare_turns_test rare_turns_test.cpp)
migrate_use_profile(rare_turns_test test)
target_link_libraries(rare_turns_test PRIVATE simulated_runbooks GTest::gmock GTest::gtest_main)
add_test(NAME rare_turns COMMAND rare_turns_test --gtest_brief=1)
set_tests_properties(rare_turns PROPERTIES LABELS unit)
add_dependencies(unit_tests simulate rare_turns_test)

add_executable(engine_bench engine_bench.cpp)
target_link_libraries(engine_bench PRIVATE migrate_app)
migrate_use_profile(engine_bench above_engine)
