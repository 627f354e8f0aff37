target_sources(rookery_controller PRIVATE
    fleet.c identity.c pauses.c rig.c roster.c suspicion.c timekeeper.c timesheet.c
    withholding.c work_message.c)
