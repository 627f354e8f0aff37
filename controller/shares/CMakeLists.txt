target_sources(rookery_controller PRIVATE intake.c judge.c turns.c verifier.c)
