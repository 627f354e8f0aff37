#include "common/memory.h"
#include "kernels/dataset/dataset.h"
#include "kernels/octopus/sizes.h"

extern const char octopus_portable_source[], octopus_tensor_source[];

enum { THREADS = 128, TENSOR_GENERATION = 8 };

#define VARIANT(route, generation)                                                                 \
    {                                                                                              \
        .name = #route, .source = octopus_##route##_source, .threads = THREADS,                    \
        .nonces_per_group = THREADS, .local_memory = LOCAL_MEMORY_SIZE,                            \
        .nvidia_generation = (generation)                                                          \
    }

static const dataset_variant variants[] = {VARIANT(portable, 0),
                                           VARIANT(tensor, TENSOR_GENERATION)};

static const dataset_family octopus = {.builder = &item_builder,
                                       .variants = variants,
                                       .variant_count = COUNT_OF(variants),
                                       .job_groups = 1,
                                       .job_table_size = JOB_TABLE_SIZE,
                                       .nonce_alignment = GROUP_NONCES};

static void *open_octopus(const algorithm *alg, const opencl_context *c, uint64_t budget,
                          const solver_options *options, solver_progress *progress,
                          opencl_fault *fault) {
    return dataset_open(&octopus, alg, c, budget, options, progress, fault);
}

const solver_family octopus_family = {.name = "octopus", .open = open_octopus, DATASET_FAMILY};
