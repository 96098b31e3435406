#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef __cplusplus
struct Left {
    long left = 100;
    virtual long first(long x);
};
struct Right {
    long right = 200;
    long plain(long x);
    virtual long kept(long x);
    virtual long overridden(long x);
};
struct Both : Left, Right {
    long both = 300;
    long overridden(long x) override;
    long own(long x);
};
long Left::first(long x) { return x + left + 1; }
long Right::plain(long x) { return x + right + 2; }
long Right::kept(long x) { return x + right + 3; }
long Right::overridden(long) { return 0; }
long Both::overridden(long x) { return x + both + 4; }
long Both::own(long x) { return x + both + 5; }
typedef long Both::*DataMember;
typedef long (Both::*Method)(long);
Both object;
#define SHARED extern "C"
#else
#define SHARED
#endif

/* Weak, so that the compiler assumes nothing and passes each register on as it came. */
SHARED __attribute__((weak)) void expect(long site, long found, long expected) {
    if (found != expected) {
        printf("mismatch %ld found %#lx, expected %#lx\n", site, found, expected);
        exit(1);
    }
}

/* Says what is about to run, in case it crashes or hangs. */
static void announce(int number, const char *direction) {
    printf("case %d %s\n", number, direction);
    fflush(stdout);
    alarm(60);
}
