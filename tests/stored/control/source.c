// flags: -O1 -fstack-protector-all
#include <stdarg.h>
#include <stdio.h>

#define APART __attribute__((noinline))

APART static long interpret(const char *code) {
    static const void *const handlers[] = {&&stop, &&increment, &&twice};
    long value = 1;
    goto *handlers[*code++];
increment:
    value += 1;
    goto *handlers[*code++];
twice:
    value *= 2;
    goto *handlers[*code++];
stop:
    return value;
}

APART static double total(int count, ...) {
    va_list list;
    va_start(list, count);
    double sum = 0;
    while (count--) sum += va_arg(list, int) * va_arg(list, double);
    va_end(list);
    return sum;
}

APART int label(int kind, int size) {
    char text[size];
    switch (kind) {
    case 0: return puts("none");
    case 1: return size * 3;
    case 2: return size / 7;
    case 3: return size ^ 99;
    case 4: return size << 4;
    case 5: return snprintf(text, size, "%d", size * size);
    }
    return -1;
}

int main(void) {
    char text[32];
    snprintf(text, sizeof text, "%ld %g", interpret("\1\2\2\1"), total(2, 3, 0.5, 4, 0.25));
    printf("%s %d %d\n", text, label(5, 40), label(2, 50));
}
