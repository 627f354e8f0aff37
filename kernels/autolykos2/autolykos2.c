#include "pow/autolykos2.h"

#include "common/memory.h"
#include "kernels/dataset/dataset.h"
#include "pow/words.h"

extern const char autolykos2_build_source[], autolykos2_search_source[];

static void host_row(const epoch *e, const light_cache *cache, uint32_t row, uint32_t *words) {
    (void)cache;
    uint8_t element[AUTOLYKOS2_ELEMENT_SIZE];
    autolykos2_element(e->number, row, element);
    for (size_t i = 0; i < sizeof element / 4; i++)
        words[i] = load_be32(element + 4 * i);
}

static const dataset_builder builder = {autolykos2_build_source, AUTOLYKOS2_ELEMENT_SIZE, host_row};

#define VARIANT(text, paired, group, words)                                                        \
    {                                                                                              \
        .name = text "-" #group "x" #words, .source = autolykos2_search_source,                    \
        .definitions = "-DPAIRED=" #paired " -DWORDS_AT_ONCE=" #words, .threads = (group),         \
        .nonces_per_group = (group), .local_memory = (paired) * (group)*64                         \
    }

static const dataset_variant variants[] = {
    VARIANT("paired", 1, 128, 2), VARIANT("paired", 1, 64, 1), VARIANT("single", 0, 128, 2)};

static const dataset_family autolykos2 = {.builder = &builder,
                                          .variants = variants,
                                          .variant_count = COUNT_OF(variants),
                                          .nonces_per_row_ahead = 32};

static void *open_autolykos2(const algorithm *alg, const opencl_context *c, uint64_t budget,
                             const solver_options *options, solver_progress *progress,
                             opencl_fault *fault) {
    return dataset_open(&autolykos2, alg, c, budget, options, progress, fault);
}

const solver_family autolykos2_family = {
    .name = "autolykos2", .open = open_autolykos2, DATASET_FAMILY};
