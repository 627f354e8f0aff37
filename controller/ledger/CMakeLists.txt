target_sources(rookery_controller PRIVATE
    audit.c backup.c cards.c change.c checkpoint.c credit.c debts.c energy.c gaps.c headers.c
    leasing.c ledger.c loss_parts.c losses.c origin.c outcome.c prune.c query.c quota.c rates.c
    room.c round.c schema.c space.c spell.c sql.c store.c usual.c writer.c)
