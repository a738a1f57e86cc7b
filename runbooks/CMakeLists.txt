migrate_library(migrate_runbooks . NO_SCRIPTS
  PUBLIC fmt::fmt
  PRIVATE PkgConfig::yaml PkgConfig::re2 nlohmann_json::nlohmann_json OpenSSL::Crypto)
migrate_embed_table(migrate_runbooks shipped.cpp lab/* gpu-colo/*)
