#include "kernels/opencl/stream.h"

#include <stdlib.h>
#include <string.h>

#include "common/memory.h"

enum { MAX_SLICES = 32, MAX_LAUNCHES = 128, MAX_KERNELS = 32 };

static const double SLICE_TIME = 4 * MILLISECOND;
static const double QUEUED_TIME = 24 * MILLISECOND;
/* The pace is that of about this much of the latest work. */
static const double PACE_MEMORY = 500 * MILLISECOND;

typedef struct {
    double cost;
    cl_event end;
    size_t launch_count;
    cl_event launches[MAX_LAUNCHES]; /* with their names, when profiling */
    const char *names[MAX_LAUNCHES];
} slice;

struct stream {
    const opencl_context *c;
    cl_command_queue queues[STREAM_MAX_QUEUES];
    size_t queue_count, queue_index;
    bool profile;
    double max_queued_time;
    cl_mem pinned;
    void *pinned_at;

    slice slices[MAX_SLICES]; /* a ring; the one after the queued ones is being filled */
    size_t oldest, queued;
    instant busy_since; /* when the device began the oldest, as far as the host knows */
    double recent_time, recent_cost;

    kernel_timing timings[MAX_KERNELS];
    size_t timing_count;
};

static bool add_queue(stream *s, opencl_fault *fault) {
    cl_int status;
    s->queues[s->queue_count] = clCreateCommandQueue(
        s->c->handle, s->c->dev.handle, s->profile ? CL_QUEUE_PROFILING_ENABLE : 0, &status);
    s->queue_count += status == CL_SUCCESS;
    return opencl_check(status, "making a command queue", fault);
}

stream *stream_open(const opencl_context *c, bool profile, double first_guess,
                    opencl_fault *fault) {
    stream *s = must_alloc(1, sizeof *s);
    s->c = c;
    s->profile = profile;
    s->max_queued_time = QUEUED_TIME;
    stream_forget(s, first_guess);
    if (!add_queue(s, fault))
        stream_close(&s);
    return s;
}

bool stream_overlap(stream *s, opencl_fault *fault) {
    return add_queue(s, fault);
}

void stream_fill_each_queue(stream *s, bool each) {
    s->max_queued_time = QUEUED_TIME * (double)(each ? s->queue_count : 1);
}

void stream_limit_queue(stream *s, duration time) {
    s->max_queued_time = MIN(QUEUED_TIME, (double)time);
}

size_t stream_queue_index(const stream *s) {
    return s->queue_index;
}

void stream_switch_queue(stream *s) {
    s->queue_index = (s->queue_index + 1) % s->queue_count;
}

cl_command_queue stream_queue(const stream *s) {
    return s->queues[stream_queue_index(s)];
}

void stream_forget(stream *s, double first_guess) {
    s->recent_time = SLICE_TIME;
    s->recent_cost = SLICE_TIME / first_guess;
    stream_clear_timings(s);
}

static void forget(slice *ended) {
    for (size_t i = 0; ended->end && i < ended->launch_count; i++) {
        if (ended->launches[i] && ended->launches[i] != ended->end)
            clReleaseEvent(ended->launches[i]);
    }
    if (ended->end)
        clReleaseEvent(ended->end);
    ended->cost = 0;
    ended->end = NULL;
    ended->launch_count = 0;
}

void stream_close(stream **s) {
    stream *closing = *s;
    if (!closing)
        return;
    for (size_t i = 1; i < closing->queue_count; i++)
        clFinish(closing->queues[i]); /* its reads fill the pinned memory too */
    if (closing->pinned_at)
        clEnqueueUnmapMemObject(closing->queues[0], closing->pinned, closing->pinned_at, 0, NULL,
                                NULL);
    for (size_t i = 0; i < closing->queue_count; i++)
        clFinish(closing->queues[i]);
    for (size_t i = 0; i < MAX_SLICES; i++)
        forget(&closing->slices[i]);
    context_free(&closing->pinned);
    for (size_t i = 0; i < closing->queue_count; i++)
        clReleaseCommandQueue(closing->queues[i]);
    free(closing);
    *s = NULL;
}

void *stream_pin(stream *s, size_t size, opencl_fault *fault) {
    cl_int status;
    s->pinned = clCreateBuffer(s->c->handle, CL_MEM_ALLOC_HOST_PTR, size, NULL, &status);
    if (status == CL_SUCCESS)
        s->pinned_at =
            clEnqueueMapBuffer(stream_queue(s), s->pinned, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0,
                               size, 0, NULL, NULL, &status);
    return opencl_check(status, "pinning host memory", fault) ? s->pinned_at : NULL;
}

static double time_of(const stream *s, double cost) {
    return cost * s->recent_time / s->recent_cost;
}

double stream_cost_within(const stream *s, duration time) {
    return (double)time / time_of(s, 1);
}

static size_t position(const stream *s, size_t age) {
    return (s->oldest + age) % MAX_SLICES;
}

static double time_queued(const stream *s) {
    double cost = 0;
    for (size_t i = 0; i < s->queued; i++)
        cost += s->slices[position(s, i)].cost;
    return time_of(s, cost);
}

bool stream_is_empty(const stream *s) {
    return s->queued == 0;
}

bool stream_is_hungry(const stream *s) {
    return s->queued < 2 || (s->queued < MAX_SLICES - 1 && time_queued(s) < s->max_queued_time);
}

bool stream_fills_slice(const stream *s, double cost) {
    const slice *open = &s->slices[position(s, s->queued)];
    return open->launch_count + 1 == MAX_LAUNCHES || time_of(s, open->cost + cost) >= SLICE_TIME;
}

static bool end_slice(stream *s, cl_event end, opencl_fault *fault) {
    cl_command_queue queue = stream_queue(s);
    s->slices[position(s, s->queued)].end = end;
    if (s->queued++ == 0)
        s->busy_since = clock_now();
    return opencl_check(clFlush(queue), "starting the kernels", fault);
}

bool stream_launch(stream *s, const kernel_launch *launch, bool ends_slice, opencl_fault *fault) {
    const size_t group[3] = {launch->group_size, 1, 1};
    const size_t all[3] = {launch->groups[0] * group[0], launch->groups[1], launch->groups[2]};
    cl_event event = NULL;
    cl_int status = clEnqueueNDRangeKernel(stream_queue(s), launch->kernel, 3, NULL, all, group, 0,
                                           NULL, ends_slice || s->profile ? &event : NULL);
    if (!opencl_check(status, launch->name, fault))
        return false;
    slice *open = &s->slices[position(s, s->queued)];
    open->cost += launch->cost;
    open->names[open->launch_count] = launch->name;
    open->launches[open->launch_count++] = event;
    return !ends_slice || end_slice(s, event, fault);
}

bool stream_read(stream *s, cl_mem buffer, size_t size, void *into, opencl_fault *fault) {
    cl_event event;
    cl_int status =
        clEnqueueReadBuffer(stream_queue(s), buffer, CL_FALSE, 0, size, into, 0, NULL, &event);
    return opencl_check(status, "reading the results", fault) && end_slice(s, event, fault);
}

static void record_timing(stream *s, const char *name, cl_event event) {
    cl_ulong start = 0;
    cl_ulong end = 0;
    clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL);
    clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
    double ms = (double)(end - start) / 1e6;

    size_t i = 0;
    while (i < s->timing_count && strcmp(s->timings[i].name, name) != 0)
        i++;
    if (i == MAX_KERNELS)
        return;
    if (i == s->timing_count)
        s->timings[s->timing_count++] = (kernel_timing){.name = name, .least_ms = ms};
    kernel_timing *timing = &s->timings[i];
    timing->mean_ms += (ms - timing->mean_ms) / (double)++timing->count;
    timing->least_ms = MIN(timing->least_ms, ms);
    timing->greatest_ms = MAX(timing->greatest_ms, ms);
}

/* A slice counts for no more than a few times what was expected, so that one stall of the host
 * does not starve the device afterwards. */
static void learn_pace(stream *s, double cost, duration took) {
    double time = MIN((double)took, 4 * time_of(s, cost) + 2 * SLICE_TIME);
    double kept = PACE_MEMORY / (PACE_MEMORY + time);
    s->recent_time = s->recent_time * kept + time;
    s->recent_cost = s->recent_cost * kept + cost;
}

bool stream_collect(stream *s, duration *took, opencl_fault *fault) {
    *took = -1;
    if (s->queued == 0)
        return true;
    slice *oldest = &s->slices[s->oldest];
    cl_int state = CL_QUEUED;
    cl_int status =
        clGetEventInfo(oldest->end, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL);
    if (!opencl_check(status == CL_SUCCESS ? MIN(state, 0) : status, "running the kernels", fault))
        return false;
    if (state != CL_COMPLETE)
        return true;

    instant now = clock_now();
    *took = now - s->busy_since;
    s->busy_since = now;
    learn_pace(s, oldest->cost, *took);
    for (size_t i = 0; s->profile && i < oldest->launch_count; i++)
        record_timing(s, oldest->names[i], oldest->launches[i]);
    forget(oldest);
    s->oldest = position(s, 1);
    s->queued--;
    return true;
}

bool stream_drain(stream *s, opencl_fault *fault) {
    while (s->queued > 0) {
        duration took;
        if (!stream_collect(s, &took, fault))
            return false;
        if (took < 0)
            stream_rest(s);
    }
    return true;
}

void stream_rest(const stream *s) {
    duration slice_time = (duration)(time_queued(s) / (double)MAX(s->queued, 1));
    duration rest = slice_time / 4;
    if (s->max_queued_time < QUEUED_TIME)
        rest = MAX(rest, s->busy_since + slice_time * 4 / 5 - clock_now());
    clock_sleep(MAX(MILLISECOND / 10, MIN(5 * MILLISECOND, rest)));
}

size_t stream_get_timings(const stream *s, kernel_timing *timings, size_t capacity) {
    size_t count = MIN(capacity, s->timing_count);
    for (size_t i = 0; i < count; i++)
        timings[i] = s->timings[i];
    return count;
}

void stream_clear_timings(stream *s) {
    s->timing_count = 0;
}
