target_sources(rookery_controller PRIVATE
    catalog.c connection.c dialect.c grin.c job.c pools.c practice.c rpc.c standing.c stream.c
    target.c tari.c)
