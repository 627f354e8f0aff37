target_sources(rookery_controller PRIVATE
    budget.c counter.c dispatch.c fee.c grant.c history.c meter.c overload.c placement.c route.c
    sizing.c spaces.c)
