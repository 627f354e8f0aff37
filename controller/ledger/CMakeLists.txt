target_sources(rookery_controller PRIVATE
    audit.c backup.c cards.c credit.c debts.c energy.c ledger.c loss_parts.c losses.c outcome.c prune.c
    query.c rates.c round.c schema.c spell.c sql.c store.c usual.c)
