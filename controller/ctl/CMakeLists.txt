target_sources(rookery_controller PRIVATE
    client.c commands.c listing.c period.c report.c shares.c table.c verify.c)
