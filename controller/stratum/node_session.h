/* Solo mining on a node that is polled for its work over HTTP. It has no shares: only blocks. */
#pragma once

#include "controller/stratum/rpc.h"

enum { NODE_WORK_REQUEST = 1 };

typedef struct {
    const char *software; /* as in "check that it is a dcrd" */
    void (*ask_for_work)(uint32_t request, actions *out);
    /* Offers a job if the work has changed or `is_due`, or else adds nothing or a failure. */
    void (*take_work)(void *state, const json_t *work, bool is_due, actions *out);
    /* Whether the error says that it has lost touch with the network. May be NULL. */
    bool (*is_cut_off)(const rpc_error *failure);
    /* Whether the reply accepts a block. If not, it may replace the failure's words. */
    bool (*accepts)(const json_t *reply, rpc_error *failure);
} node_variant;

/* The first member of a dialect's state. */
typedef struct {
    const node_variant *variant;
    instant poll_at;    /* NEVER while a poll is on its way */
    instant offered_at; /* NEVER before the first job */
    unsigned unanswered_blocks;
    unsigned refused_polls; /* in a row */
    bool block_sent;        /* and the node has not said since what to build on */
} node_session;

void node_open(node_session *node, const node_variant *variant, instant now, actions *out);
void node_receive(void *state, const char *line, size_t size, instant now, actions *out);
void node_tick(void *state, instant now, actions *out);

/* Whether to send the block. If not, the share has had its verdict. */
bool node_may_submit(node_session *node, uint32_t request, actions *out);

/* An `accepts` for the result `true`. */
bool node_says_true(const json_t *reply, rpc_error *failure);
