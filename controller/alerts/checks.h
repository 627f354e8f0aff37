/* Checks the farm for the conditions that call for the operator. */
#pragma once

#include "controller/alerts/alerts.h"
#include "controller/reports/farm_view.h"

/* Notes each one that holds now, and each failure from `since` on. Those past the alerts' limit are
 * reported to `overflow`. */
void check_farm(const farm_view *farm, alerts *a, faults *overflow, instant since, instant now);
