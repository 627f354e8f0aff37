/* The selected devices that cannot be used, and the likely causes. In both calls, `all` is every
 * device that OpenCL lists. */
#pragma once

#include "kernels/opencl/bus.h"
#include "kernels/opencl/selection.h"

/* Fills in `list->missing`, for a list that has its usable devices. */
void missing_find(const selection *chosen, const device_list *all, const bus_list *bus,
                  device_list *list);

/* Adds to a failed discovery's message why there may be no more, and what there is instead. */
void missing_explain(const device_list *list, const device_list *all, size_t platform_count,
                     error *err);
