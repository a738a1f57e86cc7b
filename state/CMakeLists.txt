migrate_library(migrate_state . PRIVATE SQLite::SQLite3 OpenSSL::Crypto fmt::fmt)
