#include "tests/unit/support.h"

#include <stdalign.h>
#include <string.h>

#include "common/memory.h"
#include "common/region.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

static void pieces_are_aligned_and_never_overlap(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (size_t block_size = 0; block_size < 600; block_size += 37) {
        region all = {.block_size = block_size};
        uint8_t *pieces[200];
        size_t sizes[COUNT_OF(pieces)];
        for (size_t i = 0; i < COUNT_OF(pieces); i++) {
            sizes[i] = random_below(&seed, i % 10 ? 70 : 1000);
            pieces[i] = memset(region_take(&all, sizes[i]), (int)i, sizes[i]);
            assert_int_equal((uintptr_t)pieces[i] % alignof(max_align_t), 0);
        }
        for (size_t i = 0; i < COUNT_OF(pieces); i++) {
            for (size_t k = 0; k < sizes[i]; k++)
                assert_int_equal(pieces[i][k], i);
        }
        region_free(&all);
    }
}

static void the_sanitizer_sees_a_step_past_a_piece(void **state) {
    (void)state;
#ifdef __SANITIZE_ADDRESS__
    region all = {.block_size = 4096};
    for (size_t size = 1; size <= 48; size++) {
        char *piece = region_take(&all, size);
        region_take(&all, 1);
        assert_ptr_equal(__asan_region_is_poisoned(piece, size + 1), piece + size);
    }
    region_free(&all);
#else
    skip();
#endif
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pieces_are_aligned_and_never_overlap),
        cmocka_unit_test(the_sanitizer_sees_a_step_past_a_piece),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
