#include "common/memory.h"
#include "kernels/dataset/dataset.h"

extern const char ethash_source[];

#define VARIANT(group, at_once)                                                                    \
    {                                                                                              \
        .name = #group "x" #at_once, .source = ethash_source,                                      \
        .definitions = "-DAT_ONCE=" #at_once, .threads = (group), .nonces_per_group = (group),     \
        .local_memory = (group) * (96 + (at_once))                                                 \
    }

static const dataset_variant variants[] = {VARIANT(64, 8), VARIANT(128, 4), VARIANT(256, 2)};

static const dataset_family ethash = {
    .builder = &item_builder, .variants = variants, .variant_count = COUNT_OF(variants)};

static void *open_ethash(const algorithm *alg, const opencl_context *c, uint64_t budget,
                         const solver_options *options, solver_progress *progress,
                         opencl_fault *fault) {
    return dataset_open(&ethash, alg, c, budget, options, progress, fault);
}

const solver_family ethash_family = {.name = "ethash", .open = open_ethash, DATASET_FAMILY};
