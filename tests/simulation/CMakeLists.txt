# kinds.cpp defines the catalog of step kinds, so the linker never takes the product's own from its library.
add_executable(simulate book.cpp checkers.cpp controller.cpp hosts.cpp kinds.cpp operator.cpp proof.cpp simulate.cpp)
target_link_libraries(simulate PRIVATE migrate_engine)
set(seeds 2000)
if(MIGRATE_SANITIZE)
  set(seeds 300)  # a seed takes some twenty times as long
endif()
add_test(NAME simulation COMMAND simulate --seeds ${seeds})
set_tests_properties(simulation PROPERTIES LABELS unit TIMEOUT 1800)

add_executable(engine_bench engine_bench.cpp)
target_link_libraries(engine_bench PRIVATE migrate_cli)
