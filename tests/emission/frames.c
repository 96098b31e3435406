/* One function for each shape of frame. `subject` reaches all their paths. */
#include <alloca.h>
#include <stdarg.h>
#define KEEP __attribute__((noinline))

long opaque(long value, ...);

KEEP long wrapped(long n) {
    if (n == 0) return 0;
    if (n == 1) return opaque(n) * 3;
    if (n == 2) return opaque(n);
    long a = opaque(n), b = opaque(a);
    double x = a * 0.5, y = b * 0.25;
    for (int i = 0; i < 3; i++) a += opaque(b + i), x += y;
    return a + b + x;
}

KEEP long medium(long n) {
    char buffer[3000];
    return n ? opaque(n, buffer) + n : 0;
}

KEEP long large(long n) {
    char first[70000], second[9000];
    return n ? opaque(n, first, second) + opaque(n, second) : 0;
}

KEEP long dynamic(long n) { return opaque(n, alloca(n * 100 + 1), 2, 3, 4, 5, 6, 7, 8, 9) + n; }

KEEP long aligned(long n) {
    _Alignas(256) char block[5000];
    return opaque(n, block) + n;
}

KEEP long both(long n) {
    _Alignas(64) char block[64];
    return opaque(n, block, alloca(n + 1)) + n;
}

KEEP long variadic(long n, ...) {
    va_list rest;
    va_start(rest, n);
    long sum = opaque(n, alloca(n + 1)) + va_arg(rest, long);
    va_end(rest);
    return sum;
}

long subject(long choice) {
    long n = choice / 8;
    switch (choice % 8) {
    case 0: return wrapped(n);
    case 1: return medium(n) + choice;
    case 2: return large(n);
    case 3: return dynamic(n) * choice;
    case 4: return aligned(n);
    case 5: return both(n) - n;
    case 6: return variadic(n, choice);
    default: return n;
    }
}
