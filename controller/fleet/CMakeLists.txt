target_sources(rookery_controller PRIVATE
    cards.c debts.c fleet.c identity.c pauses.c ramp.c rig.c roster.c suspicion.c timekeeper.c
    timesheet.c wall_clock.c withholding.c work_message.c yardstick.c)
