#include "kernels/opencl/paging.h"

#include <math.h>
#include <stdlib.h>

#include "common/clock.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/number.h"

/* A smaller copy would time the driver's overhead. A larger one would take a riser of one PCIe lane
 * so long that the worker seems to hang. */
static const size_t COPY_SIZE = 32 * MIB;
/* In bytes a microsecond: more than PCIe 4.0 carries. */
static const double BUS_SPEED = 32e3;
/* A GPU that is slow all over is small, or busy with another program. */
static const double MIN_SLOWDOWN = 4;
/* A copy may also wait for the memory to be found, for the clocks to rise or for a busy host. So a
 * piece is slow only if it stays so for this long after the first round. */
static const duration RETRY_TIME = SECOND;
static const unsigned MIN_ROUNDS = 4;
/* Behind another program, each wait for the GPU takes milliseconds. So a piece that seems slow gets
 * more copies for one wait, until they take this long. */
static const duration LONG_ENOUGH = 50 * MILLISECOND;

/* One end of a buffer. Drivers move a buffer whole, or else the part that they found last. */
typedef struct {
    cl_mem buffer;
    size_t offset;
    unsigned copies;
    double speed; /* the best so far */
} piece;

/* It copies, because NVIDIA's clEnqueueFillBuffer() has hung on buffers of 2 GiB. */
static bool time_piece(cl_command_queue queue, piece *own) {
    const instant began = clock_now();
    for (unsigned i = 0; i < own->copies; i++) {
        if (clEnqueueCopyBuffer(queue, own->buffer, own->buffer, own->offset,
                                own->offset + COPY_SIZE, COPY_SIZE, 0, NULL, NULL) != CL_SUCCESS)
            return false;
    }
    if (clFinish(queue) != CL_SUCCESS)
        return false;
    const duration took = MAX(clock_now() - began, 1);
    own->speed = MAX(own->speed, (double)COPY_SIZE * own->copies / (double)took);
    if (own->speed < BUS_SPEED && took < LONG_ENOUGH)
        own->copies *= 4;
    return true;
}

/* Each round is compared with the fastest of those before it, since the clocks may rise during it.
 * A failure is left for the solver's first launch to meet. */
static bool is_any_paged(cl_command_queue queue, piece *pieces, size_t count, double fastest) {
    instant deadline = NEVER;
    for (unsigned round = 1;; round++) {
        const double expected = fastest;
        double slowest = INFINITY;
        for (piece *own = pieces; own < pieces + count; own++) {
            if (!time_piece(queue, own))
                return false;
            slowest = MIN(slowest, own->speed);
            fastest = MAX(fastest, own->speed);
        }
        if (slowest >= BUS_SPEED)
            return false;
        deadline = MIN(deadline, clock_now() + RETRY_TIME);
        if (round >= MIN_ROUNDS && clock_now() >= deadline)
            return slowest * MIN_SLOWDOWN < expected;
    }
}

static bool is_paged(const opencl_context *c, const cl_mem *buffers, size_t count) {
    piece *pieces = must_alloc(2 * count, sizeof *pieces);
    size_t piece_count = 0;
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        size_t size = 0;
        if (buffers[i])
            clGetMemObjectInfo(buffers[i], CL_MEM_SIZE, sizeof size, &size, NULL);
        bytes += size;
        if (size < 2 * COPY_SIZE)
            continue;
        pieces[piece_count++] = (piece){buffers[i], 0, 1, 0};
        pieces[piece_count++] = (piece){buffers[i], (size - 2 * COPY_SIZE) / MIB * MIB, 1, 0};
    }
    /* Where the driver granted more than it said was free, all of it may be slow. */
    const double fastest = c->dev.free_bytes > 0 && bytes > c->dev.free_bytes ? INFINITY : 0;
    cl_command_queue queue = clCreateCommandQueue(c->handle, c->dev.handle, 0, NULL);
    const bool paged = queue && is_any_paged(queue, pieces, piece_count, fastest);
    if (queue)
        clReleaseCommandQueue(queue);
    free(pieces);
    return paged;
}

bool paging_check(const opencl_context *c, const cl_mem *buffers, size_t count, bool can_shrink,
                  opencl_fault *fault) {
    static const char why[] =
        "some memory is so slow that the driver must have put it in the host's";
    if (c->dev.kind != DEVICE_DISCRETE || !is_paged(c, buffers, count))
        return true;
    if (!can_shrink) {
        log_warning("%s: %s; for the full rate, end the programs that use the GPU and start again",
                    c->dev.id, why);
        return true;
    }
    fault->out_of_memory = fault->too_full = true;
    return FAIL(fault->err, "%s", why);
}
