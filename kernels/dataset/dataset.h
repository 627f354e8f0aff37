/* The solver of every algorithm that reads a dataset. A family adds its kernels (see rows.cl) and
 * this description of them. */
#pragma once

#include "kernels/dataset/launch.h"
#include "kernels/family.h"
#include "pow/light.h"

enum { MAX_ROW_SIZE = 256 };

typedef struct {
    const char *source;
    uint32_t bytes_per_item; /* of the dataset, that one work-item builds */

    /* A row as the kernel stores it, for spot checks. `cache` is NULL where the epoch has none. */
    void (*host_row)(const epoch *e, const light_cache *cache, uint32_t row, uint32_t *words);
} dataset_builder;

/* Ethash's, for any epoch with a light cache. */
extern const dataset_builder item_builder;

/* One way to search. A GPU times those that it can run, and a CPU takes the first of them. */
typedef struct {
    const char *name; /* for solver_options.plan */
    const char *source, *definitions;
    uint32_t threads, nonces_per_group;
    uint32_t local_memory; /* bytes that it needs */
    /* The least that it needs; 0 if any device will do. A CPU runs it all the same if it is named,
     * with the instructions' plain twins. */
    uint32_t nvidia_generation;
    uint32_t nvidia_registers; /* that NVIDIA's compiler may give a work-item; 0 for its choice */
} dataset_variant;

typedef struct {
    const dataset_builder *builder;
    const dataset_variant *variants; /* the likeliest to win comes first */
    size_t variant_count;

    /* Where the search's source changes with the height; else NULL. The period is the height
     * divided by its length. The text goes before the variant's source, and is for the caller to
     * free. */
    uint32_t (*period_length)(const algorithm *alg);
    char *(*generate)(const algorithm *alg, uint32_t period);

    /* If not 0, so many work-groups of `prepare_job` fill so many bytes for each new header. */
    uint32_t job_groups, job_table_size;

    /* If not 0, the first work-group begins at the multiple of this at or below the first nonce. */
    uint32_t nonce_alignment;

    /* If not 0, and memory allows, a search in an epoch's last block also builds a row of the next
     * dataset for so many nonces: `launch.ahead`, in `ahead_part`. */
    uint32_t nonces_per_row_ahead;
} dataset_family;

void *dataset_open(const dataset_family *family, const algorithm *alg, const opencl_context *c,
                   uint64_t budget, const solver_options *options, solver_progress *progress,
                   opencl_fault *fault);

uint64_t dataset_min_memory(const algorithm *alg, const device *dev);
lease dataset_known_answer(const algorithm *alg);
stream *dataset_stream(void *state);
bool dataset_advance(void *state, backlog *waiting, const solution_sink *sink, opencl_fault *fault);
void dataset_abort(void *state, uint64_t lease_id);
void dataset_rebuild(void *state);
verify_result dataset_verify(void *state, const header *hdr, const solution *result, checked *out);
void dataset_close(void *state);

/* The members of a solver_family, but for its name and its open(). */
#define DATASET_FAMILY                                                                             \
    .has_plans = true, .least_memory = dataset_min_memory, .known_answer = dataset_known_answer,   \
    .stream_of = dataset_stream, .advance = dataset_advance, .abort = dataset_abort,               \
    .rebuild = dataset_rebuild, .verify = dataset_verify, .close = dataset_close
