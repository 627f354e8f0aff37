#include "agent/isolate.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/log.h"

typedef struct {
    const char *selection;
    device_list list;
    error err;
    bool found;
    atomic_bool answered;
} discovery;

void *isolate_shared_memory(size_t size) {
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        log_error("out of memory");
        abort();
    }
    return memory;
}

pid_t isolate_start(void (*task)(void *), void *argument, error *err) {
    fflush(NULL);
    pid_t parent = getpid();
    pid_t child = fork();
    if (child < 0)
        error_set(err, "cannot start a process: %s", strerror(errno));
    if (child != 0)
        return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() == parent)
        task(argument);
    _exit(EXIT_DONE); /* A driver's exit handlers are one more place to hang. */
}

void isolate_serve_supervisor(const char *name) {
    /* Had the supervisor died before this, the first use of its socket would tell. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, name);
    /* It shares the supervisor's terminal and log, and leaves it to say what their loss means. */
    signal(SIGINT, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
}

void isolate_describe_end(int exit_status, int signal_number, error *how) {
    if (signal_number)
        error_set(how, "was ended by signal %d (%s)", signal_number, strsignal(signal_number));
    else
        error_set(how, "exited with status %d", exit_status);
}

bool isolate_ended(pid_t child, error *how) {
    int status = 0;
    if (waitpid(child, &status, WNOHANG) == 0)
        return false;
    isolate_describe_end(WEXITSTATUS(status), WIFSIGNALED(status) ? WTERMSIG(status) : 0, how);
    return true;
}

static void discover(void *argument) {
    discovery *job = argument;
    job->found = device_discover(job->selection, &job->list, &job->err);
    for (size_t i = 0; i < job->list.count; i++)
        job->list.items[i].handle = NULL;
    job->answered = true;
}

bool isolate_discover(const char *selection, duration limit, device_list *list, error *err) {
    discovery *job = isolate_shared_memory(sizeof *job);
    job->selection = selection;
    *list = (device_list){0};
    pid_t child = isolate_start(discover, job, err);
    if (child < 0)
        return false;
    error how;
    instant deadline = clock_now() + limit;
    while (!isolate_ended(child, &how)) {
        if (clock_now() >= deadline) {
            kill(child, SIGKILL); /* No wait: a process stuck in a driver may outlive even this. */
            return FAIL(err,
                        "an OpenCL driver did not list its devices within %g s; a card may have "
                        "hung, so look at dmesg, or raise --discovery-seconds",
                        (double)limit / SECOND);
        }
        clock_sleep(10 * MILLISECOND);
    }
    if (!job->answered)
        return FAIL(err, "an OpenCL driver crashed while listing its devices: the process %s",
                    how.text);
    *list = job->list;
    *err = job->err;
    return job->found;
}
