migrate_library(migrate_state . PROFILE hot PUBLIC migrate_base PRIVATE SQLite::SQLite3)
