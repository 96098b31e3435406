/* Stops at each `ebreak` in the code under test, and unwinds from there with the system's own unwinder. The unwinder
 * must arrive in `launch`, with the stack pointer and every callee-saved register as `launch` left them. */
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>
#include <unwind.h>

#define SAVED "0,1,2,3,4,5,6,7,8,9,10,11"
enum { INTEGER_CANARY = 1000, FLOAT_CANARY = 2000 };

long subject(long choice), launch(long choice);
extern char returned[];
unsigned long launch_sp;

__asm__(".text\n launch: .cfi_startproc\n .cfi_undefined ra\n addi sp, sp, -208\n sd ra, 192(sp)\n"
        ".irp n," SAVED "\n sd s\\n, 8*\\n(sp)\n fsd fs\\n, 96+8*\\n(sp)\n"
        "li s\\n, 1000+\\n\n li t0, 2000+\\n\n fmv.d.x fs\\n, t0\n .endr\n"
        "sd sp, launch_sp, t0\n call subject\n returned:\n"
        ".irp n," SAVED "\n ld s\\n, 8*\\n(sp)\n fld fs\\n, 96+8*\\n(sp)\n .endr\n"
        "ld ra, 192(sp)\n addi sp, sp, 208\n ret\n .cfi_endproc");

static _Unwind_Reason_Code visit(struct _Unwind_Context *frame, void *intact) {
    if (_Unwind_GetIP(frame) != (unsigned long)returned) return _URC_NO_REASON;
    int right = _Unwind_GetCFA(frame) == launch_sp;
    for (unsigned n = 0; n < 12; n++) {
        int number = n < 2 ? 8 + n : 16 + n;
        right &= _Unwind_GetGR(frame, number) == INTEGER_CANARY + n;
        right &= _Unwind_GetGR(frame, 32 + number) == FLOAT_CANARY + n;
    }
    *(int *)intact = right;
    return _URC_END_OF_STACK;
}

static long stops;

static void stopped(int signal, siginfo_t *info, void *context) {
    unsigned long *pc = &((ucontext_t *)context)->uc_mcontext.__gregs[REG_PC];
    int intact = 0;
    _Unwind_Backtrace(visit, &intact);
    if (!intact) {
        fprintf(stderr, "cannot unwind from subject%+ld\n", *pc - (long)subject);
        _Exit(1);
    }
    stops++;
    *pc += 2;
}

long opaque(long value, ...) { return value + 1; }

int main(void) {
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = stopped, .sa_flags = SA_SIGINFO}, 0);
    for (long choice = 0; choice < 32; choice++) launch(choice);
    printf("%ld\n", stops);
}
