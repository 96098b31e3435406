/* A profiler can follow the frame records from s0, through frames of every shape. */
// flags: -fno-omit-frame-pointer
#include <stdarg.h>
#include <stdio.h>
#define KEEP __attribute__((noinline))
#define ESCAPE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static void *returns[16];
static int depth;
static volatile int length = 40;
#define NOTE() (returns[depth++] = __builtin_return_address(0))

/* It reads s0 as a sampling profiler would, so that the compiler is not asked for the frame's address. */
KEEP int follow(void) {
    void **frame;
    __asm__ volatile("mv %0, s0" : "=r"(frame));
    NOTE();
    int links = 0;
    while (links < depth && frame[-1] == returns[depth - 1 - links]) frame = frame[-2], links++;
    return links;
}

#define THEN(call) NOTE(); int links = call; ESCAPE(links); return links
KEEP int plain(void) { THEN(follow()); }
KEEP int sibling(void) { __attribute__((musttail)) return plain(); }
KEEP int large(void) { char array[70000]; ESCAPE(array); THEN(sibling()); }
KEEP int aligned(void) { _Alignas(256) char array[8]; ESCAPE(array); THEN(large()); }
KEEP int dynamic(void) { char array[length]; ESCAPE(array); THEN(aligned()); }
KEEP int both(void) { _Alignas(64) char fixed[8]; char array[length]; ESCAPE(fixed); ESCAPE(array); THEN(dynamic()); }

KEEP int variadic(int count, ...) {
    va_list list;
    va_start(list, count);
    while (count--) length += va_arg(list, int);
    va_end(list);
    THEN(both());
}

/* The record serves until the assembly takes s0, and the function does not depend on it afterwards. */
KEEP int takes_s0(void) {
    volatile int array[2000];
    NOTE();
    array[1999] = variadic(9, 1, 2, 3, 4, 5, 6, 7, 8, 9);
    __asm__ volatile("li s0, 1" : : : "s0");
    register long in_s0 __asm__("s0") = array[1999];
    __asm__ volatile("addi %0, %0, 100" : "+r"(in_s0));
    return in_s0 - 100;
}

int main(void) {
    NOTE();
    int links = takes_s0();
    printf("%d of %d\n", links, depth);
    return links != 9;
}
