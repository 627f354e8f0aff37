/* Searching leases on one device. Mining, `bench`, `solve` and the self-test all go through this.
 * One thread owns a solver. */
#pragma once

#include "common/clock.h"
#include "kernels/opencl/device.h"
#include "pow/lease.h"

enum { SOLVER_MAX_LEASES = 16 };

typedef struct solver solver;

typedef enum { SOLVER_FAULTY, SOLVER_TOO_FULL, SOLVER_UNKNOWN_PLAN } solver_refusal;

/* `stepped`, unless it is NULL, is called after each step, and may fail the work. */
typedef struct {
    bool (*stepped)(void *context, error *err);
    void *context;
} step_observer;

typedef struct {
    uint64_t memory_cap;   /* bytes of device memory, the driver's own share included; 0 for none */
    const char *cache_dir; /* for programs, timed plans and light caches; NULL for none */
    const char *plan;      /* a plan's name; NULL for the fastest that fits */
    bool profile;          /* time every launch; that slows some plans, so it implies `untimed` */
    bool exhaustive;       /* finish every nonce, even where skipping some gives a higher rate */
    bool untimed; /* spend no time on timing plans, but use what an earlier start has kept */
    duration launch_time;    /* of a hash kernel; 0 for the default, 20 ms */
    uint32_t height;         /* with a dataset: where it must fit, and where the self-test runs */
    solver_refusal *refusal; /* if not NULL, a solver_open() that fails says here why */
    step_observer test_observer; /* of the self-test, which may first build a dataset */
} solver_options;

/* Takes each solution whose score meets its lease's target. Solvers verify nothing.
 */
typedef struct {
    void (*found)(void *context, const solution *result);
    void *context;
} solution_sink;

/* The totals run from solver_open(), and leave out the self-test. */
typedef struct {
    uint64_t finished;      /* graphs or hashes searched to the end, their solutions delivered */
    instant finished_at;    /* when `finished` last rose: the time to take rates between */
    uint64_t slices;        /* parts of batches that have ended: the sign that a device lives */
    uint64_t overflows;     /* items that a full buffer lost, each of which may cost a solution */
    duration dead_work;     /* device time spent on batches that were aborted */
    uint64_t aborts;        /* cancellations that stopped a batch in flight */
    duration slowest_abort; /* from such a cancellation until the device had left the batch */
    size_t open_leases;     /* leases with nonces that are not yet begun */
    bool idle;              /* nothing is queued or in flight */
    uint64_t memory_bytes;  /* allocated on the device */
    const char *plan;       /* how the device is used, in a few words; lasts until the close */

    /* What the oldest lease waits for: "light cache", "dataset" or "kernels"; else NULL. */
    const char *preparing;
    double prepared;     /* how much of that is done, from 0 to 1 */
    bool waits_for_host; /* which makes that, so that `slices` does not rise */
    uint32_t height;     /* of that lease, or of the last one */
    uint64_t datasets_built;
    bool tuning;      /* it mines, but has yet to time some plans */
    bool prefetching; /* it mines, and also works on the next epoch's light cache or dataset */
} solver_progress;

typedef struct {
    const char *name;
    uint64_t count;
    double least_ms, mean_ms, greatest_ms;
} kernel_timing;

/* The smallest memory_cap, or device, on which the algorithm runs. Calls no driver. */
uint64_t solver_min_memory(const algorithm *alg, const device *dev);

/* The same at a height, which matters where there is a dataset. UINT64_MAX past the last height. */
uint64_t solver_min_memory_at(const algorithm *alg, const device *dev, uint64_t height);

/* The first height from `height` on whose dataset does not fit the device under the cap (0 for
 * none), or UINT64_MAX if all do. Calls no driver. */
uint64_t solver_outgrown_at(const algorithm *alg, const device *dev, uint64_t memory_cap,
                            uint32_t height);

/* Whether the device's other limits allow the algorithm. Calls no driver. */
bool solver_suits(const algorithm *alg, const device *dev, error *err);

/* Picks a plan, builds its kernels and allocates its buffers, which can take minutes. With too
 * little memory the message has both sizes; a failed build's log goes to the process's log. */
solver *solver_open(const algorithm *alg, const device *dev, const solver_options *options,
                    error *err);

/* Searches a range with a known answer, and fails unless it finds that. The solver must be idle. */
bool solver_self_test(solver *s, error *err);

/* Queues the lease, whose header is sound, behind the others. Returns false when
 * SOLVER_MAX_LEASES are open already. */
bool solver_add(solver *s, const lease *work);

/* Begins nothing more of that lease. With `abort_now`, also abandons its batches in flight.
 * An unknown id is ignored. */
void solver_cancel(solver *s, uint64_t lease_id, bool abort_now);

/* Keeps the device fed and delivers solutions, sleeping while it waits. Returns within about 10 ms,
 * and at once when idle. Call it again promptly: the device has only some 25 ms of work queued.
 * After a failure the solver can only be closed. */
bool solver_step(solver *s, const solution_sink *sink, error *err);

/* Why a step or the self-test failed: SOLVER_TOO_FULL when a lease's dataset did not fit. */
solver_refusal solver_get_failure(const solver *s);

/* Builds the dataset anew before the next batch, if the algorithm has one. */
void solver_rebuild(solver *s);

/* Verifies a solution on the host, with the solver's light caches. Any thread may call it, with
 * `scratch_size` bytes of its own. */
verify_result solver_verify(const solver *s, const header *hdr, const solution *result,
                            void *scratch, checked *out);

solver_progress solver_get_progress(const solver *s);

/* With solver_options.profile, fills in each kernel's times and returns how many there are. */
size_t solver_get_timings(const solver *s, kernel_timing *timings, size_t capacity);

/* Waits for the device, frees everything and clears the pointer. */
void solver_close(solver **s);
