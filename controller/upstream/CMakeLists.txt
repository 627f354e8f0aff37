target_sources(rookery_controller PRIVATE
    catalog.c connection.c dialect.c grin.c job.c pools.c practice.c rpc.c stream.c target.c tari.c)
