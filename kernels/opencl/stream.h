/* A command queue that the host never waits on, because NVIDIA's waits spin a whole core.
 *
 * Commands go in slices of a few milliseconds, and the host asks now and then whether the oldest
 * has ended. Only enough is queued to outlast a late host, since queued work cannot be called back
 * when a new block arrives. A command's cost may be in any unit: the stream learns its duration. */
#pragma once

#include "kernels/opencl/context.h"
#include "kernels/solver.h"

enum { STREAM_MAX_QUEUES = 2 };

typedef struct stream stream;

typedef struct {
    cl_kernel kernel;
    const char *name; /* must outlast the stream */
    size_t group_size;
    size_t groups[3];
    double cost;
} kernel_launch;

/* `first_guess` is the time of one unit of cost, until the first slices have been measured. */
stream *stream_open(const opencl_context *c, bool profile, double first_guess, opencl_fault *fault);

/* Adds a second queue, so that the device fills up with one's work while the other's last
 * work-groups end. */
bool stream_overlap(stream *s, opencl_fault *fault);

/* Sends the next slices to the other queue, if there is one. They may then run beside those before
 * them, but are still collected in order. Call it between slices. */
void stream_switch_queue(stream *s);

/* Whether each queue gets the default amount of work. If they share it, and take many slices at a
 * turn, one is often empty. */
void stream_fill_each_queue(stream *s, bool each);

/* Begins no slice, but for the first two, once that much work is queued. It cannot raise the
 * default. Under it, slices must be about equally long: the host saves its CPU by sleeping through
 * most of each. */
void stream_limit_queue(stream *s, duration time);

/* The queue of the slice that is being filled, for transfers, and its place among the queues. */
cl_command_queue stream_queue(const stream *s);
size_t stream_queue_index(const stream *s);

/* Forgets the pace and the timings, as if the stream were new. */
void stream_forget(stream *s, double first_guess);

/* Waits for the device. */
void stream_close(stream **s);

/* Host memory that reads can fill without blocking. There is one such block, until the close. */
void *stream_pin(stream *s, size_t size, opencl_fault *fault);

/* The cost that the device gets through in that time, at its latest pace. */
double stream_cost_within(const stream *s, duration time);

/* Whether every slice has been collected. */
bool stream_is_empty(const stream *s);

/* Whether to begin another slice. */
bool stream_is_hungry(const stream *s);

/* Whether a command of this cost would be the last of a slice. */
bool stream_fills_slice(const stream *s, double cost);

bool stream_launch(stream *s, const kernel_launch *launch, bool ends_slice, opencl_fault *fault);

/* Ends the slice. `into` is pinned memory. */
bool stream_read(stream *s, cl_mem buffer, size_t size, void *into, opencl_fault *fault);

/* If the oldest slice has ended, forgets it and sets `*took` to about its time; else to -1. */
bool stream_collect(stream *s, duration *took, opencl_fault *fault);

/* Sleeps until every slice has ended, and forgets them. */
bool stream_drain(stream *s, opencl_fault *fault);

/* Sleeps for as long as is safe while slices are queued. */
void stream_rest(const stream *s);

size_t stream_get_timings(const stream *s, kernel_timing *timings, size_t capacity);
void stream_clear_timings(stream *s);
