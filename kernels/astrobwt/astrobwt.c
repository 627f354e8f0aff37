/* The host's part of AstroBWT: the size limit, the division of memory, and a batch's launches. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "common/memory.h"
#include "kernels/astrobwt/step.h"
#include "kernels/batch/batcher.h"

extern const char astrobwt_source[];

enum { BEGIN, MAKE_TEXT, SCATTER, ADD_UP, ORDER, ABSORB, FILTER };
enum { FIRST_STAGE, SPONGES, TRANSFORMS, TEXTS, RECORDS, COUNTS, BUFFERS };
enum { LIMIT_SETTING, NONCES_SETTING, TEXTS_SETTING, ITEMS_SETTING };
enum { MIN_NONCES = 4, MAX_SORTED_AT_ONCE = 1024 };
enum { RECORD_BYTES = 8, COUNTS_BYTES = 2 * MAX_BUCKETS * sizeof(uint32_t) };
enum { BYTES_PER_NONCE = 2 * sizeof(batch_hash) + SPONGE_BYTES };

/* A finished hash costs its own second text, and the first texts of all the nonces that were tried
 * for it. At this limit those come to the fewest bytes, and 53 % of nonces pass. It measures
 * fastest too. */
static const unsigned SIZE_LIMIT = 703000;
static const unsigned CPU_NONCES_PER_UNIT = 4;
/* Fewer would mean more launches, each of which costs the host some microseconds. */
static const unsigned GPU_TEXTS_PER_UNIT = 4;
/* How far above its mean a batch's share of passing nonces is given room. */
static const double DEVIATIONS = 3;

/* Estimates in microseconds, from which the stream learns the real pace: a compute unit sorting a
 * byte, and a block of SHA-3 for as many hashes as one unit has lanes. */
static const double SORT_COST = 0.002;
static const double BLOCK_COST = 4.5;
static const unsigned LANES_PER_UNIT = 128;
static const double ABSORB_COST = 2 * MILLISECOND;

_Static_assert(sizeof(sort_step) == BATCH_STEP_WORDS * sizeof(uint32_t), "it is the step");

static uint32_t hash_threads(const device *dev) {
    return dev->kind == DEVICE_CPU ? 2 : LANES_PER_UNIT;
}

/* Of a work-item in `scatter`: whole words of text, and no more than local memory holds. */
static uint32_t items(const batcher *b) {
    const uint32_t max = b->dev->kind != DEVICE_CPU && b->dev->local_memory >= 40 * 1024 ? 16 : 8;
    return MIN(batcher_setting(b, ITEMS_SETTING, max) / 4 * 4, max);
}

static char *definitions(const batcher *b) {
    return must_format("-DHASH_THREADS=%u -DITEMS=%u", hash_threads(b->dev), items(b));
}

static uint32_t limit_of(const batcher *b) {
    return b->exhaustive ? MAX_SIZE : batcher_setting(b, LIMIT_SETTING, SIZE_LIMIT);
}

static uint32_t blocks_for(uint32_t size) {
    return (size + 1) / BLOCK_BYTES + 1;
}

static uint64_t text_bytes(uint32_t size) {
    return roundup(size + 2 * TEXT_MARGIN, SALSA_BYTES);
}

static uint64_t record_bytes(uint32_t size) {
    return (uint64_t)howmany(size, BUCKET_MEAN) * BUCKET_ROOM * RECORD_BYTES;
}

/* How many first texts the room of a second one is meant for. */
static uint32_t first_texts_in(uint32_t size) {
    return size / FIRST_SIZE;
}

static uint64_t sorting_bytes(uint32_t size) {
    return text_bytes(size) + record_bytes(size) + (uint64_t)first_texts_in(size) * COUNTS_BYTES;
}

/* The few that pass beyond this are dropped as if they had not. */
static uint32_t room_for_passing(uint32_t limit, uint32_t nonces) {
    const double share = (limit - FIRST_SIZE + 1.0) / SIZE_CHOICES;
    const double max = nonces * share + DEVIATIONS * sqrt(nonces * share * (1 - share));
    return (uint32_t)MIN(ceil(max), nonces);
}

/* The second stage's transforms overwrite the first's, and take more unless the limit is low. Sizes
 * are even up to the limit, so their deviation is 0.29 of their range. */
static uint64_t transform_bytes(uint32_t limit, uint32_t nonces) {
    const double hashes = room_for_passing(limit, nonces);
    const double min = blocks_for(FIRST_SIZE), max = blocks_for(limit);
    const double likely = hashes * (min + max) / 2 + DEVIATIONS * 0.29 * (max - min) * sqrt(hashes);
    const double blocks = limit == MAX_SIZE ? hashes * max : MIN(likely, hashes * max);
    return (uint64_t)MAX(ceil(blocks), nonces * min) * BLOCK_BYTES;
}

static uint64_t batch_bytes(uint32_t limit, uint32_t nonces) {
    return sizeof(batch_report) + (uint64_t)nonces * BYTES_PER_NONCE +
           transform_bytes(limit, nonces);
}

static uint64_t least_bytes(void) {
    return 2 * MAX(sorting_bytes(MAX_SIZE), batch_bytes(MAX_SIZE, MIN_NONCES));
}

/* As many as give each lane at most one hash in the second stage. SHA-3 keeps a scheduler busy with
 * one warp, so a single warp more would double that stage's time. */
static uint32_t useful_nonces(const device *dev, uint32_t limit) {
    const uint32_t units = MAX(dev->compute_units, 1), lanes = units * LANES_PER_UNIT;
    if (dev->kind == DEVICE_CPU)
        return units * CPU_NONCES_PER_UNIT;
    uint32_t nonces = lanes;
    while (room_for_passing(limit, nonces + 1) <= lanes)
        nonces++;
    return nonces;
}

/* Sorting gets up to a third of the memory, and the batch the rest. */
static void size_up(batcher *b, uint64_t bytes) {
    const device *dev = b->dev;
    const uint32_t limit = limit_of(b);
    const uint64_t fitting =
        MIN(bytes / 3 / sorting_bytes(limit), dev->largest_buffer / record_bytes(limit));
    const uint32_t useful = (dev->kind == DEVICE_CPU ? 1 : GPU_TEXTS_PER_UNIT) * dev->compute_units;
    const uint32_t wanted = batcher_setting(b, TEXTS_SETTING, MIN(useful, MAX_SORTED_AT_ONCE));
    const uint64_t texts = MAX(MIN(fitting, wanted), 1);
    bytes -= texts * sorting_bytes(limit);

    uint32_t nonces = batcher_setting(b, NONCES_SETTING, useful_nonces(dev, limit));
    while (nonces > MIN_NONCES && (batch_bytes(limit, nonces) > bytes ||
                                   transform_bytes(limit, nonces) > dev->largest_buffer))
        nonces--;
    b->max_nonces = nonces;
    b->max_hashes = room_for_passing(limit, nonces);
    b->buffer_sizes[FIRST_STAGE] = nonces * sizeof(batch_hash);
    b->buffer_sizes[SPONGES] = (uint64_t)nonces * SPONGE_BYTES;
    b->buffer_sizes[TRANSFORMS] = transform_bytes(limit, nonces);
    b->buffer_sizes[TEXTS] = texts * text_bytes(limit);
    b->buffer_sizes[RECORDS] = texts * record_bytes(limit);
    b->buffer_sizes[COUNTS] = texts * first_texts_in(limit) * COUNTS_BYTES;
}

/* `width` counts the work-items of a hash where hashes are sorted, and else all of them. */
static batch_launch launch_of(const batcher *b, size_t kernel, sort_step step, uint32_t width,
                              double cost) {
    const bool sorts = kernel >= MAKE_TEXT && kernel <= ORDER;
    const uint32_t threads = sorts ? THREADS : hash_threads(b->dev);
    batch_launch launch = {.kernel = kernel,
                           .threads = threads,
                           .groups = {howmany(width, threads), sorts ? step.count : 1},
                           .cost = MAX(cost, BLOCK_COST)};
    memcpy(launch.step, &step, sizeof step);
    return launch;
}

static void add(batcher *b, size_t kernel, sort_step step, uint32_t width, double cost) {
    const batch_launch launch = launch_of(b, kernel, step, width, cost);
    batcher_add(b, &launch);
}

/* Sorts as many texts at a time as there is room for. None is larger than `size`. */
static void add_sorting(batcher *b, sort_step step, uint32_t size) {
    step.text_stride = (uint32_t)text_bytes(size);
    step.buckets = howmany(size, BUCKET_MEAN);
    const uint32_t at_once = (uint32_t)MIN(MIN(b->buffer_sizes[TEXTS] / text_bytes(size),
                                               b->buffer_sizes[RECORDS] / record_bytes(size)),
                                           b->buffer_sizes[COUNTS] / COUNTS_BYTES);
    for (step.first = 0; step.first < step.hashes; step.first += at_once) {
        step.count = MIN(at_once, step.hashes - step.first);
        const double cost =
            SORT_COST * step.count * (FIRST_SIZE + size) / 2 / MAX(b->dev->compute_units, 1);
        add(b, MAKE_TEXT, step, step.text_stride / SALSA_BYTES, 0.05 * cost);
        add(b, SCATTER, step, howmany(size, items(b)), 0.5 * cost);
        add(b, ADD_UP, step, step.buckets, 0);
        add(b, ORDER, step, step.buckets * THREADS, 0.45 * cost);
    }
}

static void add_absorbing(batcher *b, sort_step step, uint32_t size) {
    const uint32_t waves = howmany(step.hashes, LANES_PER_UNIT * MAX(b->dev->compute_units, 1));
    const uint32_t at_once = (uint32_t)MAX(ABSORB_COST / (BLOCK_COST * waves), 1);
    for (step.first = 0; step.first < blocks_for(size); step.first += at_once) {
        step.count = MIN(at_once, blocks_for(size) - step.first);
        add(b, ABSORB, step, step.hashes, BLOCK_COST * waves * step.count);
    }
}

static void list(batcher *b, uint32_t nonces) {
    const sort_step first = {.hashes = nonces};
    add(b, BEGIN, first, nonces, 0);
    add_sorting(b, first, FIRST_SIZE);
    add_absorbing(b, first, FIRST_SIZE);

    const sort_step second = {.second = true,
                              .hashes = room_for_passing(limit_of(b), nonces),
                              .count = nonces,
                              .limit = limit_of(b),
                              .room = (uint32_t)(b->buffer_sizes[TRANSFORMS] / BLOCK_BYTES)};
    add(b, FILTER, second, nonces, 0);
    add_sorting(b, second, second.limit);
    add_absorbing(b, second, second.limit);
}

/* Every kernel is given every buffer, so one launch makes the driver find their memory. */
static bool try_out(batcher *b, opencl_fault *fault) {
    const batch_launch begin = launch_of(b, BEGIN, (sort_step){.hashes = 1}, 1, 0);
    duration took;
    return batcher_time(b, &begin, &took, fault);
}

/* Sorts a batch's first texts twice, and takes the faster time. Each trial has its own program,
 * and one that a compiler got wrong may well be the fastest. */
static bool time_trial(batcher *b, double *rate, opencl_fault *fault) {
    if (!batcher_check_hashes(b, &astrobwt_family, fault))
        return false;
    const sort_step first = {.hashes = b->max_nonces};
    b->listed = 0;
    add(b, BEGIN, first, first.hashes, 0);
    add_sorting(b, first, FIRST_SIZE);
    duration total[2] = {1, 1};
    for (size_t i = 0; i < 2 * b->listed; i++) {
        duration took;
        if (!batcher_time(b, &b->list[i % b->listed], &took, fault))
            return false;
        total[i / b->listed] += took;
    }
    *rate = (double)first.hashes * SECOND / (double)MIN(total[0], total[1]);
    return true;
}

static bool settle(batcher *b, opencl_fault *fault) {
    (void)fault;
    snprintf(b->plan, sizeof b->plan, "limit=%u,nonces=%u,texts=%u,items=%u", limit_of(b),
             b->max_nonces, (unsigned)(b->buffer_sizes[TEXTS] / text_bytes(limit_of(b))), items(b));
    return true;
}

static const batch_method method = {
    .source = astrobwt_source,
    .kernels = {"begin", "make_text", "scatter", "add_up", "order", "absorb", "filter"},
    .settings = {{"limit", 200000, MAX_SIZE},
                 {"nonces", MIN_NONCES, 1 << 18},
                 {"texts", 1, MAX_SORTED_AT_ONCE},
                 {"items", 4, 16, .timed = {8}}},
    .buffer_count = BUFFERS,
    .size = sizeof(batcher),
    .least_bytes = least_bytes,
    .definitions = definitions,
    .size_up = size_up,
    .try_out = try_out,
    .time_trial = time_trial,
    .settle = settle,
    .list = list,
};

static bool suits(const algorithm *alg, const device *dev, error *err) {
    (void)alg;
    return dev->largest_group >= THREADS ||
           FAIL(err, "work-groups of %d, and the GPU has %u", THREADS, dev->largest_group);
}

BATCH_FAMILY(astrobwt, method, suits);
