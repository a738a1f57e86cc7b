migrate_library(migrate_runbooks . NO_SCRIPTS PROFILE cold PUBLIC migrate_base)
migrate_embed_table(migrate_runbooks shipped.cpp lab/* gpu-colo/* gpu-patch/*)
