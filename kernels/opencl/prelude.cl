/* What every program begins with. NVIDIA_GENERATION is the GPU's major compute capability, or 0.
 */

#define INLINE static inline __attribute__((always_inline, unused))
#define ROLLED _Pragma("unroll 1")

/* PoCL is for practice and tests, and takes twice as long to compile an unrolled hash. But Cuckoo's
 * overlapped kernels, which have EDGE_BITS, have barriers in both arms of a branch. PoCL 3.1
 * and 7.1 miscompile those unless they are unrolled; 7.1 with POCL_WORK_GROUP_METHOD=cbs does not.
 */
#if defined(POCL_DEVICE_ADDRESS_BITS) && !defined(EDGE_BITS)
#define UNROLL
#else
#define UNROLL _Pragma("unroll")
#endif

/* From Volta on, NVIDIA's shifts and logic share one pipe, and its multiplier is another that also
 * takes whole words at full speed. Hashes are bound by the first, and gain by using the second. */
#define HAS_IDLE_MULTIPLIER (NVIDIA_GENERATION >= 7)

/* The low half of `high` above the high half of `low`, without the shifter where that helps. */
INLINE uint join_halves(uint high, uint low) {
#if HAS_IDLE_MULTIPLIER
    uint joined;
    __asm__("dp2a.lo.u32.u32 %0, %1, 256, %2;" : "=r"(joined) : "r"(low), "r"(high * 65536));
    return joined;
#else
    return high << 16 | low >> 16;
#endif
}

INLINE uint swap_bytes(uint word) {
#if NVIDIA_GENERATION
    __asm__("prmt.b32 %0, %0, 0, 0x0123;" : "+r"(word));
    return word;
#else
    return rotate(word & 0x00ff00ffu, 24u) | rotate(word & 0xff00ff00u, 8u);
#endif
}

/* `high` shifted up by 1 to 31 bits, with the top of `low` following it. */
INLINE uint funnel(uint high, uint low, uint bits) {
#if NVIDIA_GENERATION >= 5
    __asm__("shf.l.wrap.b32 %0, %1, %0, %2;" : "+r"(high) : "r"(low), "r"(bits));
    return high;
#else
    /* Not written as two shifts, which compilers turn into an instruction that Oclgrind lacks. */
    return as_uint2(rotate(as_ulong((uint2)(low, high)), (ulong)bits)).y;
#endif
}

/* `low` shifted down by `bits` modulo 32, with the bottom of `high` following it. */
INLINE uint funnel_down(uint high, uint low, uint bits) {
#if NVIDIA_GENERATION >= 5
    __asm__("shf.r.wrap.b32 %0, %0, %1, %2;" : "+r"(low) : "r"(high), "r"(bits));
    return low;
#else
    return (uint)(upsample(high, low) >> bits % 32);
#endif
}
