/* A directory of files that can be made again, shared by the processes of one machine. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* Makes the directory and waits for this process's turn at it. Returns the descriptor whose closing
 * ends the turn, or -1 without one. It waits only so long, because another process may have hung,
 * and not at all once `cancelled`, which may be NULL, is set. */
int cache_dir_lock(const char *directory, const atomic_bool *cancelled);

/* The same without waiting. If another process has the turn, errno is ETIMEDOUT. */
int cache_dir_try_lock(const char *directory);

/* Notes that the file was used now. */
void cache_dir_touch(const char *path);

/* Of the files whose names match the shell pattern, removes those that were used longest ago, until
 * the rest take at most `limit` bytes. */
void cache_dir_trim(const char *directory, const char *pattern, uint64_t limit);
