# run.py builds this when it needs it.
add_executable(bench_floor EXCLUDE_FROM_ALL floor.cpp)
target_link_libraries(bench_floor PRIVATE PkgConfig::libssh Threads::Threads)
