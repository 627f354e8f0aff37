#include "agent/ipc/isolate.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/log.h"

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

bool isolate_wait(pid_t child, instant deadline, error *how) {
    while (!isolate_ended(child, how)) {
        if (clock_now() >= deadline) {
            kill(child, SIGKILL);
            return false;
        }
        clock_sleep(5 * MILLISECOND);
    }
    return true;
}
