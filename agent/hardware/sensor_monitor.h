/* One GPU's sensors, from the supervisor's side. A process of the GPU's own reads them, apart
 * from its worker, so a stuck driver call costs that GPU's readings and nothing else. */
#pragma once

#include <uv.h>

#include "agent/hardware/reading.h"
#include "kernels/opencl/device.h"

typedef struct sensor_monitor sensor_monitor;

/* The log level, which may be NULL, and the device must outlast it. */
sensor_monitor *sensor_monitor_open(uv_loop_t *loop, const char *level, const device *dev,
                                    instant now);

/* Kills its process and clears the pointer. The loop must run once more to free it all. */
void sensor_monitor_close(sensor_monitor **m);

/* Starts and replaces its process. Call it several times a second, with the state of the GPU's
 * worker: sensors that have failed are tried at once when that starts or begins to mine. */
void sensor_monitor_advance(sensor_monitor *m, Wire__DeviceState state, instant now);

/* NULL when there are none, or none that is recent. */
Wire__Sensors *sensor_monitor_latest(sensor_monitor *m, instant now);

/* Whether the first readings may still be on their way. */
bool sensor_monitor_is_warming_up(const sensor_monitor *m, instant now);

/* Since it was opened. */
uint64_t sensor_monitor_energy_mj(const sensor_monitor *m);
