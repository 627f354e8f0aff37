target_sources(rookery_controller PRIVATE
    credit.c ledger.c outcome.c query.c schema.c sql.c store.c)
