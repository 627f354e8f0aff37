target_sources(rookery_controller PRIVATE http.c listener.c metrics.c)
