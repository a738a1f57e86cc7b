migrate_library(migrate_inventory . PUBLIC migrate_runbooks)
