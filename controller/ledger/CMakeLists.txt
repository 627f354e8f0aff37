target_sources(rookery_controller PRIVATE credit.c outcome.c)
