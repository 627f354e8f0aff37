target_sources(rookery_controller PRIVATE
    audit.c backup.c client.c commands.c date.c listing.c period.c report.c shares.c status.c
    table.c verify.c zone.c)
