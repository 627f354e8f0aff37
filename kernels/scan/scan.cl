/* The kernel of every hash algorithm. The host defines THREADS. The algorithm's source comes before
 * this, and defines:
 *
 *   tables                     what a work-group keeps in local memory
 *   tables_fill(tables)        called by every work-item
 *   score_top(launch, tables, nonce)   the top 32 bits of the score
 *
 * A work-item takes many nonces, so that filling the tables costs little. */

__kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void
scan(const scan_launch launch, __global scan_results *results) {
    __local tables shared;
    tables_fill(&shared);
    if (get_global_id(0) == 0)
        results->counts[launch.parity ^ 1] = 0;

    const uint stride = get_global_size(0);
    ROLLED
    for (uint offset = get_global_id(0); offset < launch.count; offset += stride) {
        uint nonce = launch.first + offset;
        if (score_top(&launch, &shared, nonce) <= launch.target) {
            uint at = atomic_inc(&results->counts[launch.parity]);
            if (at < MAX_CANDIDATES)
                results->nonces[at] = nonce;
        }
    }
}
