migrate_library(migrate_inventory . PROFILE hot PUBLIC migrate_base)
