/* Looks the farm over for the conditions that call for the operator. */
#pragma once

#include "controller/alerts/alerts.h"
#include "controller/shares/intake.h"

/* Notes each one that holds now, and each mishap from `since` on. */
void survey_farm(const intake *in, alerts *a, instant since, instant now);
