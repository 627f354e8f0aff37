/* Gathers the orders for one rig's GPUs into one Work message. */
#pragma once

#include "controller/farm/rig.h"

typedef struct work_message work_message;

/* It is large, and meant to be used again and again. */
work_message *work_message_new(void);

void work_message_reset(work_message *m);

/* Takes each GPU's orders at most once between resets, and logs the lease at debug level. */
void work_message_add(work_message *m, const rig *r, gpu *g, const orders *given);

/* NULL when there is nothing to say. It points into the GPUs and their leases. */
const Wire__Down *work_message_get(work_message *m);
