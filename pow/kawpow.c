#include "pow/kawpow.h"

#include "common/memory.h"
#include "pow/ethash.h"
#include "pow/hashes/keccak.h"
#include "pow/light.h"
#include "pow/words.h"

enum {
    LANES = 16,
    MAX_REGISTERS = 32,
    ROUNDS = 64,
    LANE_WORDS = 4,
    ROW_WORDS = LANES * LANE_WORDS,
    PARENTS = 512,
    OPERATIONS = 11,
    MAX_EPOCHS = 2048,
};

/* Firo froze its dataset, at an earlier size. Meowcoin made its own grow four times as fast. */
enum { FIRO_FROZEN_HEIGHT = 1205100, FIRO_FROZEN_EPOCH = 650, FIRO_MAX_HEIGHT = 20000000 };
enum { MEOW_GROWTH_EPOCH = 110, MEOW_GROWTH = 4 };

static const uint32_t FNV_BASIS = 0x811c9dc5;

#define TAG(a, b, c, d, e, f, g, h, i, ...)                                                        \
    .first_padding = {a, b, c, d, e, f, g, h, i, __VA_ARGS__},                                     \
    .last_padding = {a, b, c, d, e, f, g, h, i}

/* clang-format off */
static const kawpow_rules all_rules[] = {
    [KAWPOW] = {7500, 3, 1 << 23, 32, 11, 18,
                TAG('r', 'A', 'V', 'E', 'N', 'C', 'O', 'I', 'N', 'K', 'A', 'W', 'P', 'O', 'W')},
    [FIROPOW] = {1300, 1, 3 << 22, 32, 11, 18,
                 {[0] = 1, [8] = 0x80008081}, {[1] = 1, [8] = 0x80008081}},
    [EVRPROGPOW] = {12000, 3, 3 << 23, 32, 11, 18,
                    TAG('E', 'V', 'R', 'M', 'O', 'R', 'E', '-', 'P', 'R', 'O', 'G', 'P', 'O', 'W')},
    [MEOWPOW] = {7500, 6, 1 << 23, 16, 6, 9,
                 TAG('M', 'E', 'O', 'W', 'C', 'O', 'I', 'N', 'M', 'E', 'O', 'W', 'P', 'O', 'W')},
};
/* clang-format on */

const kawpow_rules *kawpow_rules_of(const algorithm *alg) {
    return &all_rules[alg->variant == KAWPOW_TOY ? KAWPOW : alg->variant];
}

static epoch epoch_at(const algorithm *alg, uint32_t height) {
    const kawpow_rules *rules = kawpow_rules_of(alg);
    const bool frozen = alg->variant == FIROPOW && height >= FIRO_FROZEN_HEIGHT;
    const uint32_t number = frozen ? FIRO_FROZEN_EPOCH : height / rules->epoch_length;
    const bool grown = alg->variant == MEOWPOW && number >= MEOW_GROWTH_EPOCH;
    epoch e = alg->variant == KAWPOW_TOY
                  ? ethash_toy_shape(number)
                  : ethash_shape(grown ? MEOW_GROWTH * number : number, rules->first_pages);
    if (grown)
        e.number = e.seed_steps = number;
    e.rows /= 2;
    e.row_size *= 2;
    e.parents = PARENTS;
    e.first_height = frozen ? FIRO_FROZEN_HEIGHT : number * rules->epoch_length;
    e.last_height = frozen ? FIRO_MAX_HEIGHT : e.first_height + rules->epoch_length - 1;
    return e;
}

static uint32_t fnv1a(uint32_t a, uint32_t b) {
    return (a ^ b) * FNV_PRIME;
}

typedef struct {
    uint32_t z, w, shifted, congruential;
} kiss99;

static kiss99 kiss99_seed(uint32_t a, uint32_t b, uint32_t c, uint32_t d) {
    kiss99 k = {.z = fnv1a(FNV_BASIS, a)};
    k.w = fnv1a(k.z, b);
    k.shifted = fnv1a(k.w, c);
    k.congruential = fnv1a(k.shifted, d);
    return k;
}

static uint32_t draw(kiss99 *k) {
    k->z = 36969 * (k->z & 0xffff) + (k->z >> 16);
    k->w = 18000 * (k->w & 0xffff) + (k->w >> 16);
    k->congruential = 69069 * k->congruential + 1234567;
    k->shifted ^= k->shifted << 17;
    k->shifted ^= k->shifted >> 13;
    k->shifted ^= k->shifted << 5;
    return (((k->z << 16) + k->w) ^ k->congruential) + k->shifted;
}

static void swap(uint32_t *list, uint32_t i, uint32_t j) {
    const uint32_t kept = list[i];
    list[i] = list[j];
    list[j] = kept;
}

static kawpow_step with_merge(kawpow_step step, uint32_t to, uint32_t selector) {
    step.to = to;
    step.merge = selector % 4;
    step.rotation = (selector >> 16) % 31 + 1;
    return step;
}

size_t kawpow_program(const kawpow_rules *rules, uint32_t period,
                      kawpow_step steps[KAWPOW_MAX_STEPS]) {
    const uint32_t registers = rules->registers;
    kiss99 k = kiss99_seed(period, 0, period, 0);
    uint32_t targets[MAX_REGISTERS], sources[MAX_REGISTERS], used = 0;
    for (uint32_t i = 0; i < MAX_REGISTERS; i++)
        targets[i] = sources[i] = i;
    for (uint32_t count = registers; count > 1; count--) {
        swap(targets, count - 1, draw(&k) % count);
        swap(sources, count - 1, draw(&k) % count);
    }
    kawpow_step *next = steps;
    for (uint32_t i = 0; i < rules->math_steps; i++) {
        if (i < rules->cache_steps)
            *next++ = with_merge((kawpow_step){.kind = STEP_CACHE, .a = sources[i]},
                                 targets[used++ % registers], draw(&k));
        const uint32_t pair = draw(&k) % (registers * (registers - 1));
        kawpow_step math = {.kind = STEP_MATH, .a = pair % registers, .b = pair / registers};
        math.b += math.b >= math.a;
        math.operation = draw(&k) % OPERATIONS;
        *next++ = with_merge(math, targets[used++ % registers], draw(&k));
    }
    for (uint32_t word = 0; word < LANE_WORDS; word++)
        *next++ = with_merge((kawpow_step){.kind = STEP_DATASET, .a = word},
                             word == 0 ? 0 : targets[used++ % registers], draw(&k));
    return (size_t)(next - steps);
}

static uint32_t rotate_left(uint32_t word, uint32_t bits) {
    return word << (bits & 31) | word >> (-bits & 31);
}

static uint32_t leading_zeros(uint32_t word) {
    return word ? (uint32_t)__builtin_clz(word) : 32;
}

static uint32_t operate(uint32_t operation, uint32_t a, uint32_t b) {
    /* clang-format off */
    switch (operation) {
    case 0: return a + b;
    case 1: return a * b;
    case 2: return (uint32_t)((uint64_t)a * b >> 32);
    case 3: return MIN(a, b);
    case 4: return rotate_left(a, b);
    case 5: return rotate_left(a, -b);
    case 6: return a & b;
    case 7: return a | b;
    case 8: return a ^ b;
    case 9: return leading_zeros(a) + leading_zeros(b);
    default: return (uint32_t)(__builtin_popcount(a) + __builtin_popcount(b));
    }
    /* clang-format on */
}

static uint32_t merge(const kawpow_step *step, uint32_t old, uint32_t value) {
    if (step->merge < 2)
        return step->merge == 0 ? old * 33 + value : (old ^ value) * 33;
    return rotate_left(old, step->merge == 2 ? step->rotation : -step->rotation) ^ value;
}

static void run_step(const kawpow_step *step, uint32_t r[MAX_REGISTERS][LANES],
                     const uint32_t *head, const uint32_t *row, uint32_t round) {
    for (uint32_t lane = 0; lane < LANES; lane++) {
        const uint32_t a = r[step->a][lane];
        const uint32_t value = step->kind == STEP_CACHE ? head[a % LIGHT_HEAD_WORDS]
                               : step->kind == STEP_MATH
                                   ? operate(step->operation, a, r[step->b][lane])
                                   : row[(lane ^ round) % LANES * LANE_WORDS + step->a];
        r[step->to][lane] = merge(step, r[step->to][lane], value);
    }
}

/* Leaves the result in the state's first 8 words. */
static void first_keccak(const algorithm *alg, const dataset_input *in,
                         uint32_t state[KECCAK_LANES]) {
    for (size_t i = 0; i < 8; i++)
        state[i] = load_le32(in->header_hash + 4 * i);
    state[8] = (uint32_t)in->nonce;
    state[9] = (uint32_t)(in->nonce >> 32);
    memcpy(state + 10, kawpow_rules_of(alg)->first_padding, 4 * KAWPOW_FIRST_PADDING);
    keccak_permute800(state);
}

static void claimed_digest(const algorithm *alg, const dataset_input *in, const uint8_t mix[32],
                           uint8_t digest[32]) {
    uint32_t state[KECCAK_LANES];
    first_keccak(alg, in, state);
    for (size_t i = 0; i < MIX_WORDS; i++)
        state[8 + i] = load_le32(mix + 4 * i);
    memcpy(state + 16, kawpow_rules_of(alg)->last_padding, 4 * KAWPOW_LAST_PADDING);
    keccak_permute800(state);
    for (size_t i = 0; i < 8; i++)
        store_le32(digest + 4 * i, state[i]);
}

typedef struct {
    kawpow_step steps[KAWPOW_MAX_STEPS];
    size_t step_count;
    uint32_t r[MAX_REGISTERS][LANES];
} machine;

static void start_machine(machine *m, const algorithm *alg, const dataset_input *in) {
    const kawpow_rules *rules = kawpow_rules_of(alg);
    m->step_count = kawpow_program(rules, in->height / rules->period_length, m->steps);
    uint32_t start[KECCAK_LANES];
    first_keccak(alg, in, start);
    for (uint32_t lane = 0; lane < LANES; lane++) {
        kiss99 k = kiss99_seed(start[0], start[1], lane, lane);
        for (size_t i = 0; i < MAX_REGISTERS; i++)
            m->r[i][lane] = draw(&k);
    }
}

static void fold(const machine *m, uint32_t registers, uint8_t mix[32]) {
    for (size_t word = 0; word < MIX_WORDS; word++) {
        uint32_t both = FNV_BASIS;
        for (size_t lane = word; lane < LANES; lane += MIX_WORDS) {
            uint32_t folded = FNV_BASIS;
            for (size_t i = 0; i < registers; i++)
                folded = fnv1a(folded, m->r[i][lane]);
            both = fnv1a(both, folded);
        }
        store_le32(mix + 4 * word, both);
    }
}

static void hash(const algorithm *alg, const dataset_input *in, size_t count, checked *out) {
    machine machines[MAX_VERIFIED_AT_ONCE];
    for (size_t h = 0; h < count; h++)
        start_machine(&machines[h], alg, &in[h]);
    for (uint32_t round = 0; round < ROUNDS; round++) {
        uint32_t picks[MAX_VERIFIED_AT_ONCE] = {0}, words[MAX_VERIFIED_AT_ONCE * ROW_WORDS];
        for (size_t h = 0; h < count; h++)
            picks[h] = machines[h].r[0][round % LANES] % in->cache->of.rows;
        light_rows(in->cache, picks, count, words);
        for (size_t h = 0; h < count; h++) {
            machine *m = &machines[h];
            for (size_t i = 0; i < m->step_count; i++)
                run_step(&m->steps[i], m->r, in->cache->head, words + h * ROW_WORDS, round);
        }
    }
    for (size_t h = 0; h < count; h++) {
        fold(&machines[h], kawpow_rules_of(alg)->registers, out[h].mix);
        claimed_digest(alg, &in[h], out[h].mix, out[h].digest);
    }
}

#define MEMBER(text, number, last, height, seconds)                                                \
    [number] = {.name = (text),                                                                    \
                .family = "kawpow",                                                                \
                .unit = "H",                                                                       \
                .variant = (number),                                                               \
                .proof_size = MIX_WORDS,                                                           \
                .work_per_solution = 1,                                                            \
                .header_size = HEADER_HASH_SIZE,                                                   \
                .fast_gpu_rate = 60e6,                                                             \
                .dataset = &(const dataset_rules){.max_height = (last),                            \
                                                  .typical_height = (height),                      \
                                                  .block_seconds = (seconds),                      \
                                                  .epoch_at = epoch_at,                            \
                                                  .hash_several = hash,                            \
                                                  .claimed_digest = claimed_digest},               \
                .lay_out = epoch_lay_out}

const algorithm kawpow_algorithms[] = {
    MEMBER("kawpow", KAWPOW, MAX_EPOCHS * 7500 - 1, 4700000, 60),
    MEMBER("firopow", FIROPOW, FIRO_MAX_HEIGHT, 1450000, 150),
    MEMBER("evrprogpow", EVRPROGPOW, MAX_EPOCHS * 12000 - 1, 2150000, 60),
    MEMBER("meowpow", MEOWPOW, MAX_EPOCHS / MEOW_GROWTH * 7500 - 1, 2100000, 60),
    MEMBER("kawpow-toy", KAWPOW_TOY, MAX_EPOCHS * 7500 - 1, 0, 60),
};
