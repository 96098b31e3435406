// An overflow of a local object is caught when its function returns, and a correct function is not disturbed.
// flags: -fstack-protector-strong -U_FORTIFY_SOURCE
#include <setjmp.h>
#include <string.h>
#define KEEP __attribute__((noinline))

static jmp_buf caught;
void __stack_chk_fail(void) { longjmp(caught, 1); }

static void *volatile escaped;
KEEP static void fill(void *area, int bytes) { memset(escaped = area, 'x', bytes); }

KEEP static int two_arrays(int first, int second) {
    char a[16];
    struct { long tag; int items[6]; } b;
    fill(a, first);
    fill(b.items, second);
    return a[0] + b.items[0] % 2;
}

KEEP static int variable_length(int length, int bytes) {
    fill(__builtin_alloca(length), bytes);
    return 'x';
}

KEEP int identity(int first, int second) { return first; }

KEEP static int leaves_by_a_jump(int bytes, int unused) {
    char items[8];
    fill(items, bytes);
    __attribute__((musttail)) return identity(items[0], unused);
}

KEEP static int scalar(int bytes, int unused) {
    long alone;
    fill(&alone, bytes);
    return (char)alone;
}

// What runs past the canary lands in this frame, which is then never returned to.
KEEP static int cushioned(int (*function)(int, int), int first, int second) {
    char cushion[256];
    escaped = cushion;
    int result = function(first, second);
    escaped = 0;
    return result;
}

static int is_caught(int (*function)(int, int), int first, int second) {
    if (setjmp(caught)) return 1;
    return cushioned(function, first, second) == 'x' ? 0 : -1;
}

int main(void) {
    if (is_caught(two_arrays, 16, 24) || is_caught(variable_length, 32, 32) || is_caught(leaves_by_a_jump, 8, 0)) return 1;
    if (is_caught(two_arrays, 56, 24) != 1 || is_caught(two_arrays, 16, 48) != 1) return 2;
    if (is_caught(scalar, sizeof(long), 0) || is_caught(scalar, 2 * sizeof(long), 0) != 1) return 5;
    if (is_caught(variable_length, 32, 96) != 1) return 3;
    return is_caught(leaves_by_a_jump, 12, 0) == 1 ? 0 : 4;
}
