/* Runs each function on a small stack that ends in one guard page, with memory beyond it, from many depths. */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { PAGE = 4096, MAPPED = 1 << 20, SIZE = 20000 };
typedef void Function(long);
Function unrolled, looped, leaf, aligned, variable, variable_and_aligned, pieces, recursive;
long survives_nothing(long, long);

void touch(volatile char *byte) { *byte = 1; }
void receive(void *first, ...) {}

static sigjmp_buf back;
static char *guard;

static void on_fault(int signal, siginfo_t *info, void *context) {
    char *address = info->si_addr;
    siglongjmp(back, address >= guard && address < guard + PAGE ? 1 : 2);
}

static int stops_at_guard(Function *function, long size, long room) {
    static ucontext_t home, away;
    switch (sigsetjmp(back, 1)) {
    case 1: return 1;
    case 2: return 0;
    }
    getcontext(&away);
    away.uc_stack = (stack_t){.ss_sp = guard + PAGE, .ss_size = room};
    away.uc_link = &home;
    makecontext(&away, (void (*)(void))function, 1, size);
    swapcontext(&home, &away);
    return 0;
}

int main(void) {
    static char handler_stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = handler_stack, .ss_size = sizeof handler_stack}, 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_ONSTACK | SA_SIGINFO}, 0);
    guard = (char *)mmap(0, MAPPED, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + MAPPED / 2;
    mprotect(guard, PAGE, PROT_NONE);

    Function *functions[] = {unrolled, looped, leaf, aligned, variable, variable_and_aligned, pieces, recursive};
    for (int index = 0; index < sizeof functions / sizeof *functions; index++) {
        functions[index](SIZE);
        for (long room = 64; room < 2 * PAGE; room += 112) {
            if (!stops_at_guard(functions[index], SIZE, room)) {
                printf("function %d passed the guard from %ld bytes above it\n", index, room);
                return 1;
            }
        }
    }
    if (!stops_at_guard(variable, -PAGE, PAGE)) return puts("a size that wraps around was not stopped");
    return survives_nothing(2, 0) != -1;
}
