target_sources(rookery_controller PRIVATE alerts.c message.c survey.c watchman.c)
