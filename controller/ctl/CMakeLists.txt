target_sources(rookery_controller PRIVATE
    audit.c backup.c client.c commands.c date.c energy_report.c gpu.c hash.c listing.c loss_report.c
    losses.c pause.c period.c report.c rig.c service.c shares.c statement.c statement_query.c
    status.c table.c token.c verify.c view.c watch.c zone.c)
