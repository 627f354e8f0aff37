#include "controller/ledger/space.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/log.h"
#include "common/memory.h"
#include "common/number.h"

/* For each of the two files. */
#define MIN_RESERVE (INT64_C(4) << 20)
#define MAX_RESERVE (INT64_C(512) << 20)

#define MAX_LOW_MARK (INT64_C(5) << 30)

/* Elastic file systems tell no size, or one of 8 EiB and more. */
#define MAX_DISK_SIZE (INT64_MAX / 4)

#define LOG_INTERVAL (3600 * SECOND)

enum { STEPS = 16, STAT_BLOCK = 512, INDEX_SIZE = 32768 };

static int open_file(const sql *db, const char *ending) {
    char *path = must_format("%s%s", sql_path(db), ending);
    int file = open(path, O_RDWR | O_CLOEXEC);
    free(path);
    return file;
}

bool reserve_open(reserve *r, sql *db, error *err) {
    char *limit = must_format("PRAGMA journal_size_limit = %" PRId64, MAX_IDLE_LOG_SIZE);
    sql_script(db, limit);
    free(limit);
    sql_manage_files(db);
    *r = (reserve){{open_file(db, ""), 0}, {open_file(db, "-wal"), 0}, open_file(db, "-shm")};
    /* SQLite leaves holes in it where blocks are small, and on a full disk those raise SIGBUS. */
    fallocate(r->index, FALLOC_FL_KEEP_SIZE, 0, INDEX_SIZE);
    return (r->database.file >= 0 && r->log.file >= 0) ||
           FAIL(err, "%s: %s", sql_path(db), strerror(errno));
}

/* Where a file system has no such call, or takes no notice, its free space is all there is. It goes
 * in aligned steps, since a call that fails on tmpfs frees its whole range. Returns the bytes that
 * the file has. */
static int64_t allocate(reserve_file *f, int64_t goal, int64_t step, int64_t *disk_free) {
    struct stat now = {0};
    fstat(f->file, &now);
    goal -= goal % step;
    if (goal != f->goal || now.st_blocks * STAT_BLOCK < goal) {
        int64_t before = now.st_blocks;
        bool refused = false;
        for (int64_t at = now.st_size - now.st_size % step; at < goal && *disk_free >= step;
             at += step) {
            if (fallocate(f->file, FALLOC_FL_KEEP_SIZE, at, step) != 0) {
                refused = errno == ENOSPC || errno == EDQUOT;
                break;
            }
        }
        f->goal = goal;
        fstat(f->file, &now);
        *disk_free = refused ? 0 : MAX(*disk_free - (now.st_blocks - before) * STAT_BLOCK, 0);
    }
    return MAX(now.st_size, now.st_blocks * STAT_BLOCK);
}

void reserve_close(reserve *r) {
    close(r->database.file);
    close(r->log.file);
    close(r->index);
}

/* A power of two, of which two and the state directory's own are under a tenth of the disk. */
static int64_t reserve_for(const disk_space *now) {
    int64_t wanted = MIN(MAX(now->size / 32, MIN_RESERVE), MAX_RESERVE);
    uint64_t allowed = (uint64_t)MAX(MIN(wanted, now->disk_size / 24), STEPS);
    return INT64_C(1) << (63 - __builtin_clzll(allowed));
}

disk_space reserve_refill(reserve *r, sql *db) {
    int64_t page_size = 0;
    int64_t pages = 0;
    int64_t free_pages = 0;
    sql_number(db, SQL("PRAGMA page_size"), &page_size);
    sql_number(db, SQL("PRAGMA page_count"), &pages);
    sql_number(db, SQL("PRAGMA freelist_count"), &free_pages);
    disk_space now = {.size = pages * page_size, .used = (pages - free_pages) * page_size};

    struct statvfs disk;
    now.disk_size = now.disk_free = MAX_DISK_SIZE;
    if (fstatvfs(r->database.file, &disk) == 0 && disk.f_blocks > 0) {
        now.disk_size = (int64_t)MIN(disk.f_blocks * disk.f_frsize, (uint64_t)MAX_DISK_SIZE);
        now.disk_free = (int64_t)MIN(disk.f_bavail * disk.f_frsize, (uint64_t)MAX_DISK_SIZE);
    }
    now.reserve = reserve_for(&now);
    int64_t for_log = MIN(now.reserve, MAX_IDLE_LOG_SIZE);
    allocate(&r->log, for_log, for_log / STEPS, &now.disk_free);
    int64_t held =
        allocate(&r->database, now.used + now.reserve, now.reserve / STEPS, &now.disk_free);
    now.left = held - now.used + now.disk_free;
    return now;
}

/* Time to tell the operator. */
static bool is_low(const disk_space *now) {
    return now->disk_free < MIN(now->disk_size / 5, MAX_LOW_MARK);
}

bool space_is_short(const disk_space *now) {
    return now->left < now->reserve / 2;
}

bool space_is_critical(const disk_space *now) {
    return now->left < now->reserve / 4;
}

bool space_is_gone(const disk_space *now) {
    return now->left < now->reserve / 16;
}

static bool explain(const disk_space *measured, int64_t limit, error *why) {
    char sizes[2][NUMBER_TEXT_SIZE];
    if (is_low(measured))
        error_set(why, "its disk has %s free of %s; once that is full, the oldest shares go",
                  number_format_bytes((uint64_t)measured->disk_free, sizes[0]),
                  number_format_bytes((uint64_t)measured->disk_size, sizes[1]));
    else if (measured->used > limit / 10 * 9)
        error_set(why, "it uses %s, and at %s the oldest shares go; see \"max_ledger_gib\"",
                  number_format_bytes((uint64_t)measured->used, sizes[0]),
                  number_format_bytes((uint64_t)limit, sizes[1]));
    else
        return false;
    return true;
}

void space_note(space_watch *watch, const disk_space *measured, int64_t limit, uint64_t given_up,
                instant now) {
    bool low = explain(measured, limit, &watch->low);
    watch->latest = (ledger_space){low ? watch->low.text : NULL, measured->used, limit,
                                   measured->disk_free, given_up};
    if (low && now >= watch->next_warning) {
        log_warning("the ledger is short of room: %s", watch->low.text);
        watch->next_warning = now + LOG_INTERVAL;
    }
    if (given_up > watch->logged_given_up && now >= watch->next_loss_warning) {
        log_warning("for lack of room the ledger has given up %" PRIu64 " of its oldest single "
                    "shares since the start, local proofs first; the totals still count them",
                    given_up);
        watch->logged_given_up = given_up;
        watch->next_loss_warning = now + LOG_INTERVAL;
    }
}
