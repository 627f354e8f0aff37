target_sources(rookery_controller PRIVATE
    bitcoin.c catalog.c connection.c dcrpool.c decred_header.c decred_legacy.c dialect.c
    fixed_difficulty.c getwork.c grin.c job.c pacer.c pools.c post.c practice.c reach.c rpc.c
    standing.c stratum.c stream.c target.c tari.c block_template.c cryptonote.c cryptonote_daemon.c
    login_session.c login_watch.c workers.c)
