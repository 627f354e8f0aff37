target_sources(rookery_controller PRIVATE address.c config.c devices.c jsonc.c keys.c match.c owner.c
    passage.c placeholder.c pool.c secrets.c)
