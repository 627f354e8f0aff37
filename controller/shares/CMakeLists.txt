target_sources(rookery_controller PRIVATE intake.c judge.c verifier.c)
