target_sources(rookery_controller PRIVATE table.c)
