migrate_library(migrate_base . PROFILE hot
  PUBLIC fmt::fmt
  PRIVATE PkgConfig::yaml PkgConfig::re2 nlohmann_json::nlohmann_json OpenSSL::Crypto)
