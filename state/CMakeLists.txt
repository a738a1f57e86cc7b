migrate_library(migrate_state . PRIVATE SQLite::SQLite3 OpenSSL::Crypto fmt::fmt nlohmann_json::nlohmann_json)
