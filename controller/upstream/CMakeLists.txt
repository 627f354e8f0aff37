target_sources(rookery_controller PRIVATE catalog.c)
