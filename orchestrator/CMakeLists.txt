migrate_library(migrate_remote remote
  PUBLIC migrate_inventory
  PRIVATE Boost::headers PkgConfig::libssh spdlog::spdlog Threads::Threads)
