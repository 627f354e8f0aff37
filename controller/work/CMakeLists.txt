target_sources(rookery_controller PRIVATE
    budget.c counter.c dispatch.c fee.c grant.c meter.c route.c sizing.c spaces.c)
