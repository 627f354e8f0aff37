/* One card's sensors, from the supervisor's side. A process of the card's own reads them, apart
 * from its worker, so a stuck driver call costs that card's readings and nothing else. */
#pragma once

#include <uv.h>

#include "agent/sensors/reading.h"
#include "agent/settings.h"

typedef struct gauge gauge;

/* The settings and the device must outlast it. */
gauge *gauge_open(uv_loop_t *loop, const settings *set, const device *dev, instant now);

/* Kills its process and clears the pointer. The loop must run once more to free it all. */
void gauge_close(gauge **g);

/* Starts and replaces its process. Call it several times a second, with the state of the GPU's
 * worker: sensors that have failed are tried at once when that starts or begins to mine. */
void gauge_advance(gauge *g, Wire__DeviceState state, instant now);

/* NULL when there are none, or none that is recent. */
Wire__Sensors *gauge_sensors(gauge *g, instant now);

/* Whether the first readings may still be on their way. */
bool gauge_is_warming_up(const gauge *g, instant now);

/* Since it was opened. */
uint64_t gauge_energy_mj(const gauge *g);
