target_sources(rookery_controller PRIVATE
    census.c control.c gpus.c http.c listener.c metrics.c pausing.c reports.c routes.c status.c
    ownership.c revoked.c routing.c)
