/* Packs Work messages for ZeroMQ. A new job needs one for every rig at once, and protobuf-c's
 * reflection, malloc() and fresh pages would cost more than leasing does. */
#pragma once

#include <zmq.h>

#include "proto/message.h"

typedef struct packer packer;

packer *packer_open(void);

/* Makes `frame` a Down with that Work: the same bytes as message_pack() gives. Any thread may close
 * the frame. Returns false, having made none, while earlier frames fill its room. */
bool packer_pack(packer *p, const Wire__Work *work, zmq_msg_t *frame);

/* Every frame must have been closed. */
void packer_close(packer *p);
