/* The host's part of CryptoNight: how many pads to use, and how to cut a hash into launches. */
#include <stdio.h>
#include <string.h>

#include "common/memory.h"
#include "kernels/batch/batcher.h"
#include "kernels/cryptonight/step.h"
#include "kernels/hashes/aes.h"
#include "pow/cryptonight.h"

extern const char cryptonight_source[];

enum { BEGIN, FILL, FOLD, FINISH, LOOP0, LOOP1, LOOP2 };
enum { STATES, FIRST_PAD_BUFFER };
enum { TURNS = 1 << 19 };
enum { BYTES_PER_HASH = PAD_BYTES + STATE_BYTES + sizeof(batch_hash) };

/* More pads than this do not keep the memory any busier. */
static const unsigned GPU_PADS_PER_UNIT = 256;
static const unsigned CPU_PADS_PER_UNIT = 4;
static const unsigned LEAST_PADS = 4;
static const double LAUNCH_TIME = 4 * MILLISECOND;
/* A launch is timed to a tenth of a millisecond, or on a CPU to whatever else runs there. */
static const duration GPU_TIMED_AT_LEAST = 40 * MILLISECOND;
static const duration CPU_TIMED_AT_LEAST = 4 * MILLISECOND;
/* A new block throws away half a batch, so fewer pads are worth this much of the best rate. */
static const double NEARLY_AS_FAST = 0.985;

_Static_assert(sizeof(pad_step) == BATCH_STEP_WORDS * sizeof(uint32_t), "it is the step");

/* The microseconds of a row or a turn, for one hash and for a whole batch. One hash waits on each
 * access, and a batch on them all. */
typedef struct {
    double alone, whole;
} pace;

typedef struct {
    batcher b;
    uint32_t pads_per_buffer;
    pace rows, turns;
} pads;

static uint32_t hash_threads(const device *dev) {
    return dev->kind == DEVICE_CPU ? 2 : MIN(64, dev->largest_group);
}

static uint32_t row_threads(const device *dev) {
    return dev->kind == DEVICE_CPU ? 2 * ROW_CELLS : MIN(256, dev->largest_group);
}

static char *definitions(const device *dev) {
    return must_format("-DHASH_THREADS=%u -DROW_THREADS=%u %s", hash_threads(dev), row_threads(dev),
                       aes_definitions(dev));
}

static uint64_t least_bytes(void) {
    return sizeof(batch_report) + (uint64_t)LEAST_PADS * BYTES_PER_HASH;
}

static void size_up(batcher *b, uint64_t bytes) {
    const uint64_t per_unit = b->dev->kind == DEVICE_CPU ? CPU_PADS_PER_UNIT : GPU_PADS_PER_UNIT;
    const uint64_t useful = MAX(per_unit * b->dev->compute_units, LEAST_PADS);
    const uint64_t per_buffer = MIN(MAX(b->dev->largest_buffer / PAD_BYTES, 1), useful);
    const uint64_t fitting = (bytes - sizeof(batch_report)) / BYTES_PER_HASH;
    const uint64_t count = MIN(MIN(fitting, useful), per_buffer * PAD_BUFFERS);
    ((pads *)b)->pads_per_buffer = (uint32_t)per_buffer;
    b->most_nonces = b->most_hashes = (uint32_t)count;
    b->buffer_sizes[STATES] = count * STATE_BYTES;
    for (uint64_t i = 0; i * per_buffer < count; i++)
        b->buffer_sizes[FIRST_PAD_BUFFER + i] = MIN(count - i * per_buffer, per_buffer) * PAD_BYTES;
}

static size_t loop_kernel(const pads *p) {
    return LOOP0 + MIN(p->b.alg->variant, CRYPTONIGHT_2);
}

static batch_launch launch_of(const pads *p, size_t kernel, uint32_t hashes, uint32_t first,
                              uint32_t count) {
    const bool in_rows = kernel == FILL || kernel == FOLD;
    const uint32_t threads = in_rows ? row_threads(p->b.dev) : hash_threads(p->b.dev);
    batch_launch launch = {.kernel = kernel,
                           .threads = threads,
                           .groups = {howmany(hashes * (in_rows ? ROW_CELLS : 1), threads)}};
    const pad_step step = {hashes, p->pads_per_buffer, first, count, {0}};
    memcpy(launch.step, &step, sizeof step);
    return launch;
}

/* The time of one row or turn, as the lesser of two launches that are long enough to time. */
static bool time_each(pads *p, size_t kernel, uint32_t hashes, double *each, opencl_fault *fault) {
    const duration enough = p->b.dev->kind == DEVICE_CPU ? CPU_TIMED_AT_LEAST : GPU_TIMED_AT_LEAST;
    *each = 0;
    for (uint32_t count = 16, timed = 0; timed < 2;) {
        const batch_launch launch = launch_of(p, kernel, hashes, 0, count);
        duration took;
        if (!batcher_time(&p->b, &launch, &took, fault))
            return false;
        if (took < enough && count < (kernel == FILL ? PAD_ROWS : TURNS)) {
            count *= 2;
            timed = 0;
            continue;
        }
        *each = timed++ == 0 ? (double)took / count : MIN(*each, (double)took / count);
    }
    return true;
}

/* Takes the fewest pads whose loop is nearly as fast as the best. */
static bool choose_batch(pads *p, opencl_fault *fault) {
    static const unsigned eighths[] = {8, 7, 6, 5, 4, 2};
    double best = 0;
    for (size_t i = 0; i < COUNT_OF(eighths); i++) {
        const uint32_t hashes = p->b.most_hashes * eighths[i] / 8;
        double turn;
        if (hashes < LEAST_PADS)
            break;
        if (!time_each(p, loop_kernel(p), hashes, &turn, fault))
            return false;
        best = MAX(best, hashes / turn);
        if (hashes / turn >= NEARLY_AS_FAST * best) {
            p->b.most_nonces = hashes;
            p->turns.whole = turn;
        }
    }
    return true;
}

/* In a pad of zeros, the loop would make half of its accesses to one cell. */
static bool fill_every_pad(pads *p, opencl_fault *fault) {
    enum { PART = PAD_ROWS / 16 };
    p->b.input = (batch_input){.size = 64, .counter_width = 4, .counter_places = {0, 1, 2, 3}};
    batch_launch launch = launch_of(p, BEGIN, p->b.most_hashes, 0, 0);
    duration took;
    bool ran = batcher_time(&p->b, &launch, &took, fault);
    for (uint32_t row = 0; ran && row < PAD_ROWS; row += PART) {
        launch = launch_of(p, FILL, p->b.most_hashes, row, PART);
        ran = batcher_time(&p->b, &launch, &took, fault);
    }
    return ran;
}

static bool try_out(batcher *b, opencl_fault *fault) {
    pads *p = (pads *)b;
    if (!fill_every_pad(p, fault) || !choose_batch(p, fault) ||
        !time_each(p, loop_kernel(p), 1, &p->turns.alone, fault) ||
        !time_each(p, FILL, 1, &p->rows.alone, fault) ||
        !time_each(p, FILL, b->most_nonces, &p->rows.whole, fault))
        return false;
    snprintf(b->plan, sizeof b->plan, "%u of %u scratchpads", b->most_nonces, b->most_hashes);
    return true;
}

static void add_in_parts(pads *p, size_t kernel, uint32_t hashes, uint32_t total, pace times) {
    const double each = times.alone + MAX(times.whole - times.alone, 0) * hashes / p->b.most_nonces;
    const uint32_t part = (uint32_t)MIN(MAX(LAUNCH_TIME / each, 1), total);
    for (uint32_t first = 0; first < total; first += part) {
        const uint32_t count = MIN(part, total - first);
        batch_launch launch = launch_of(p, kernel, hashes, first, count);
        launch.cost = each * count;
        batcher_add(&p->b, &launch);
    }
}

static void list(batcher *b, uint32_t hashes) {
    pads *p = (pads *)b;
    const pace at_once = {LAUNCH_TIME / 8, LAUNCH_TIME / 8};
    add_in_parts(p, BEGIN, hashes, 1, at_once);
    add_in_parts(p, FILL, hashes, PAD_ROWS, p->rows);
    add_in_parts(p, loop_kernel(p), hashes, b->alg->variant == CRYPTONIGHT_HALF ? TURNS / 2 : TURNS,
                 p->turns);
    add_in_parts(p, FOLD, hashes, PAD_ROWS, p->rows);
    add_in_parts(p, FINISH, hashes, 1, at_once);
}

static const batch_method method = {
    .source = cryptonight_source,
    .kernels = {"begin", "fill", "fold", "finish", "loop0", "loop1", "loop2"},
    .buffer_count = FIRST_PAD_BUFFER + PAD_BUFFERS,
    .size = sizeof(pads),
    .least_bytes = least_bytes,
    .definitions = definitions,
    .size_up = size_up,
    .try_out = try_out,
    .list = list,
};

BATCH_FAMILY(cryptonight, method);
