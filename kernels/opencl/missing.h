/* The selected devices that cannot be used, and the likely causes. In both calls, `all` is every
 * device that OpenCL lists. */
#pragma once

#include "kernels/opencl/bus.h"
#include "kernels/opencl/selection.h"

/* Fills in `list->missing`, for a list that has its usable devices. */
void missing_find(const device_selection *chosen, const device_table *all, const bus_list *bus,
                  device_table *list);

/* Adds to a failed discovery's message why there may be no more, and what there is instead. */
void missing_explain(const device_table *list, const device_table *all, size_t platform_count,
                     error *err);
