#include "controller/model/target.h"

#include <gmp.h>

#include "common/memory.h"
#include "pow/words.h"

/* `value` is below 2^256. */
static u256 to_u256(const mpz_t value) {
    u256 out = {0};
    size_t size = (mpz_sizeinbase(value, 2) + 7) / 8;
    mpz_export(out.bytes + sizeof out.bytes - size, NULL, 1, 1, 0, 0, value);
    return out;
}

/* Long division, word by word: every lease needs one, and GMP would allocate for each. */
u256 target_of_difficulty(uint64_t difficulty) {
    difficulty = MAX(difficulty, 1);
    u256 target;
    uint64_t rest = 0;
    for (size_t at = 0; at < sizeof target.bytes; at += sizeof rest) {
        __uint128_t part = (__uint128_t)rest << 64 | UINT64_MAX;
        uint64_t quotient = (uint64_t)(part / difficulty);
        rest = (uint64_t)part - quotient * difficulty;
        store_be64(target.bytes + at, quotient);
    }
    return target;
}

u256 target_of_grin_difficulty(uint64_t difficulty) {
    if (difficulty <= 1)
        return u256_max();
    mpz_t value;
    mpz_init(value);
    mpz_setbit(value, 64);
    mpz_fdiv_q_ui(value, value, difficulty);
    mpz_add_ui(value, value, 1);
    mpz_mul_2exp(value, value, 192);
    mpz_sub_ui(value, value, 1);
    u256 target = to_u256(value);
    mpz_clear(value);
    return target;
}

u256 target_divide(const u256 *limit, double difficulty) {
    mpq_t divisor;
    mpq_init(divisor);
    mpq_set_d(divisor, difficulty);
    mpz_t value;
    mpz_init(value);
    mpz_import(value, sizeof limit->bytes, 1, 1, 0, 0, limit->bytes);
    mpz_mul(value, value, mpq_denref(divisor));
    mpz_fdiv_q(value, value, mpq_numref(divisor));
    u256 target = mpz_sizeinbase(value, 2) > 256 ? u256_max() : to_u256(value);
    mpz_clear(value);
    mpq_clear(divisor);
    return target;
}

double target_difficulty(const u256 *target) {
    double value = 0;
    for (size_t at = 0; at < sizeof target->bytes; at += sizeof(uint64_t))
        value = value * 0x1p64 + (double)load_be64(target->bytes + at);
    return 0x1p256 / (value + 1);
}
