target_sources(rookery_controller PRIVATE
    batch.c database.c farm_totals.c names.c pg.c pg_url.c pruned.c rows.c shipment.c shipper.c)
