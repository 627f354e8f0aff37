target_sources(rookery_controller PRIVATE
    audit.c backup.c credit.c ledger.c outcome.c prune.c query.c schema.c sql.c store.c)
