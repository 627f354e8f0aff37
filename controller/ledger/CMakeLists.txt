target_sources(rookery_controller PRIVATE
    audit.c backup.c credit.c ledger.c loss_parts.c losses.c outcome.c prune.c query.c rates.c
    schema.c spell.c sql.c store.c)
